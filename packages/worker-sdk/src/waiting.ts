import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "@warrenmq/base";
import { reasonOf } from "./errors.js";
import { LONGEST_LOCAL_TIMER_MS } from "./options.js";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

/** Waits for the work, but no longer than `timeoutMs`. */
export async function atMost(timeoutMs: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  try {
    await Promise.race([
      work,
      new Promise((resolve) => (timer = setTimeout(resolve, Math.min(timeoutMs, LONGEST_LOCAL_TIMER_MS)))),
    ]);
  } finally {
    clearTimeout(timer);
  }
}

/** Tries until it works or `signal` aborts, and says which. `onError` hears each new cause of failure. */
export async function persist(
  attempt: () => Promise<unknown>,
  signal: AbortSignal,
  onError: (error: unknown) => void,
): Promise<boolean> {
  let lastReason: string | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    try {
      await attempt();
      return !signal.aborted;
    } catch (error) {
      if (signal.aborted || hasCode(error, "closed")) break;
      if (reasonOf(error) !== lastReason) onError(error);
      lastReason = reasonOf(error);
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }
  return false;
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}
