import { expect, test } from "vitest";
import { newBody, SEQUENCE_AT, writeNumber } from "../dist/load/body.js";
import { Tally } from "../dist/load/tally.js";
import { BULK } from "../dist/workload.js";

const span = { first: 2 ** 33 * 10, count: 2 };

function body(offset, bytes = 100) {
  const created = newBody(bytes);
  writeNumber(created, SEQUENCE_AT, span.first + offset);
  return created;
}

test.each([
  ["a lost message", [body(0)], "1 of 2 never arrived"],
  ["a repeated one", [body(0), body(0)], "arrived twice"],
  ["a truncated one", [body(0), body(1, 99)], "of 99 bytes was not expected"],
  ["one from another run", [body(0), body(2)], "was not expected"],
])("%s fails the run", async (_, bodies, reason) => {
  const tally = new Tally(BULK, span, 10);
  for (const each of bodies) tally.record(each, 0);
  await expect(tally.complete).rejects.toThrow(reason);
});

test("a fanout needs each message in each queue", async () => {
  const tally = new Tally({ ...BULK, exchangeType: "fanout", queues: 2 }, span, 10);
  tally.record(body(0), 0);
  tally.record(body(0), 1);
  tally.record(body(1), 1);
  await expect(tally.complete).rejects.toThrow("1 of 4 never arrived");
});

test("a refused message counts once it has come again", async () => {
  const tally = new Tally({ ...BULK, feature: "retry" }, span);
  expect([0, 1, 0].map((offset) => tally.record(body(offset), 0))).toEqual(["retry", "ack", "ack"]);
  await expect(tally.complete).resolves.toBeDefined();
});
