import { mapInBatches, mapInTurns, sortInTurns } from "@warrenmq/base";
import * as fc from "fast-check";
import { expect, test } from "vitest";

test("other work runs between the steps of a long loop", async () => {
  let hasRun = false;
  setImmediate(() => {
    hasRun = true;
  });
  const seen = await mapInTurns([1, 2, 3], () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    return hasRun;
  });
  expect(seen.slice(1)).toEqual([true, true]);
});

test("sorting in turns gives what a stable sort does", async () => {
  const rows = (await fc.sample(fc.nat(50), { seed: 1, numRuns: 5001 })).map((key, place) => ({ key, place }));
  const byKey = (a, b) => a.key - b.key;
  expect(await sortInTurns(rows, byKey)).toEqual(rows.toSorted(byKey));
});

test("a failure ends the batches", async () => {
  const started = [];
  const call = async (item) => (started.push(item) === 3 ? Promise.reject(new Error("third")) : item);
  await expect(mapInBatches([1, 2, 3, 4, 5], 2, call)).rejects.toThrow("third");
  expect(started).toEqual([1, 2, 3, 4]);
});
