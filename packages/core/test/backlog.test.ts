import { expect, test } from "vitest";
import { Backlog } from "../dist/publishing/backlog.js";
import { PublishBatch } from "../dist/publishing/publish-batch.js";

const [busy, quiet] = [{ id: "busy" }, { id: "quiet" }];

test.each([
  { waiting: 2200, size: 100 },
  { waiting: 5000, size: 1000 },
  { waiting: 10_000, size: 100 },
])("a busy queue with $waiting of $size bytes waiting keeps no other's message back for long", ({ waiting, size }) => {
  const backlog = new Backlog();
  for (let count = 0; count < waiting; count++) backlog.add({ size }, busy);
  backlog.add({ size }, quiet);
  const taken = [];
  while (!taken.includes(quiet) && taken.length < 50_000) {
    const batch = new PublishBatch();
    backlog.take(batch);
    for (const { queue, messages } of batch.targets) {
      for (const publication of messages) {
        taken.push(queue);
        backlog.add(publication, busy);
      }
    }
  }
  expect(taken.indexOf(quiet)).toBeGreaterThanOrEqual(waiting);
  expect(taken.indexOf(quiet)).toBeLessThan(waiting + 4000);
});
