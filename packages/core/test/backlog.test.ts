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

test("a message for thousands of queues holds up only those queues' later messages, also when a batch is put back", () => {
  const backlog = new Backlog();
  const wide = { size: 100, isWide: true };
  for (let id = 0; id < 3000; id++) backlog.add(wide, { id: `${id}` });
  const [first, second, behind] = [{ size: 1 }, { size: 2 }, { size: 3 }];
  backlog.add(first, quiet);
  backlog.add(behind, { id: "2999" });
  const take = () => {
    const batch = new PublishBatch();
    backlog.take(batch);
    return [...batch.targets];
  };
  const refused = take();
  expect(refused[0]).toEqual({ queue: quiet, messages: [first] });
  backlog.add(second, quiet);
  backlog.putBack(refused);
  const stored = [];
  while (backlog.first) stored.push(...take());
  const messagesOf = (id) => stored.filter(({ queue }) => queue.id === id).flatMap(({ messages }) => messages);
  expect([messagesOf("quiet"), messagesOf("2999")]).toEqual([
    [first, second],
    [wide, behind],
  ]);
  expect(stored.flatMap(({ messages }) => messages)).toHaveLength(3003);
});
