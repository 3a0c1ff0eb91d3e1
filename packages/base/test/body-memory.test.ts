import { freeMemory } from "@warrenmq/base";
import { expect, test } from "vitest";

test("memory is freed only through a view of all of it", () => {
  const bytes = Buffer.alloc(70_000, 1);
  freeMemory(bytes.subarray(1));
  expect(bytes.at(-1)).toBe(1);
  freeMemory(bytes);
  expect(bytes.length).toBe(0);
});
