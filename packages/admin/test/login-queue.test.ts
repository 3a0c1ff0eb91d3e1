import { expect, onTestFinished, test, vi } from "vitest";
import { LoginQueue } from "../dist/login-queue.js";

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Adds all at once. Resolves with the attempts in the order that they were checked. */
async function checked(attempts, onCheck = () => {}) {
  const queue = new LoginQueue();
  const order = [];
  const add = (attempt) => queue.add(...attempt.split(" "), async () => onCheck(order.push(attempt)));
  const outcomes = await Promise.allSettled(attempts.map(add));
  return { order, refusals: outcomes.flatMap(({ reason }) => reason?.code ?? []) };
}

test.each([
  ["another address", (index) => `192.0.2.1 user-${index}`],
  ["one IPv6 network", (index) => `2001:db8::${index.toString(16)} user-${index}`],
  ["the same address, under another name", () => "192.0.2.9 other"],
])("a login in the middle of a flood from %s is next", async (_, flooder) => {
  const { order, refusals } = await checked([...many(5, flooder), "192.0.2.9 honest", ...many(1000, flooder)]);
  expect(order[1]).toBe("192.0.2.9 honest");
  expect(refusals).toEqual([]);
});

test("a login need not wait out an earlier flood from its own address and name", async () => {
  const queue = new LoginQueue();
  const order = [];
  await Promise.all(many(300, (index) => queue.add("192.0.2.9", "app", async () => order.push(index))));
  expect(order.slice(0, 2)).toEqual([0, 299]);
});

test("two busy addresses take turns", async () => {
  const { order } = await checked([...many(3, () => "192.0.2.1 a"), ...many(3, () => "192.0.2.2 b")]);
  expect(order.map((attempt) => attempt.at(-1)).join("")).toBe("ababab");
});

test("a full queue drops from the busiest address", async () => {
  const { order, refusals } = await checked(["192.0.2.1 a", "192.0.2.9 honest", ...many(1100, () => "192.0.2.1 a")]);
  expect(order).toContain("192.0.2.9 honest");
  expect(refusals).toEqual(many(1101 - 1024, () => "blocked"));
});

test("what has waited ten seconds is refused unchecked", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const attempts = many(10, (index) => `192.0.2.1 user-${index}`);
  const { order, refusals } = await checked(attempts, (count) => count > 1 && vi.advanceTimersByTime(4000));
  expect([order.length, refusals.length]).toEqual([4, 6]);
});
