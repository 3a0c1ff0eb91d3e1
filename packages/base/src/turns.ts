// Long work shares the event loop with every client's messages, so it runs in turns of a few milliseconds.

import { setImmediate as nextTurn } from "node:timers/promises";

const TURN_MS = 5;
const SORTED_AT_ONCE = 1024;

/** Shared by all long work, so that many short loops add up to one turn. */
let turnEndsAt: number | undefined;

function isTurnOver(): boolean {
  if (turnEndsAt === undefined) {
    turnEndsAt = performance.now() + TURN_MS;
    void nextTurn().then(() => {
      turnEndsAt = undefined;
    });
  }
  return performance.now() > turnEndsAt;
}

/** Lets other work run, if the turn is used up. Call it before each step. */
export async function takeTurns(): Promise<void> {
  if (isTurnOver()) await nextTurn();
}

export async function forEachInTurns<Item>(items: Iterable<Item>, act: (item: Item) => void): Promise<void> {
  for (const item of items) {
    if (isTurnOver()) await nextTurn();
    act(item);
  }
}

/** Leaves out the items for which `convert` gives undefined. */
export async function mapInTurns<Item, Result>(
  items: Iterable<Item>,
  convert: (item: Item) => Result | undefined,
): Promise<Result[]> {
  const results: Result[] = [];
  await forEachInTurns(items, (item) => {
    const result = convert(item);
    if (result !== undefined) results.push(result);
  });
  return results;
}

/** As `Promise.all` over a map, with no more than `size` calls under way, as their replies all arrive together. */
export async function mapInBatches<Item, Result>(
  items: readonly Item[],
  size: number,
  call: (item: Item) => Result,
): Promise<Awaited<Result>[]> {
  const results: Awaited<Result>[] = [];
  for (let start = 0; start < items.length; start += size) {
    const calls = await mapInTurns(items.slice(start, start + size), (item) => {
      const pending = Promise.resolve(call(item));
      // It may fail before the rest have started, and is awaited only then.
      pending.catch(() => {});
      return pending;
    });
    results.push(...(await Promise.all(calls)));
  }
  return results;
}

/** A stable merge sort. */
export async function sortInTurns<Item>(
  items: readonly Item[],
  compare: (a: Item, b: Item) => number,
): Promise<Item[]> {
  await takeTurns();
  if (items.length <= SORTED_AT_ONCE) return items.toSorted(compare);
  const left = await sortInTurns(items.slice(0, items.length >> 1), compare);
  const right = await sortInTurns(items.slice(items.length >> 1), compare);
  const merged: Item[] = [];
  let [l, r] = [0, 0];
  while (l < left.length && r < right.length) {
    if (merged.length % SORTED_AT_ONCE === 0) await takeTurns();
    merged.push((compare(left[l] as Item, right[r] as Item) <= 0 ? left[l++] : right[r++]) as Item);
  }
  return merged.concat(left.slice(l), right.slice(r));
}
