import { setTimeout as sleep } from "node:timers/promises";

export interface EventuallyOptions {
  /** Default 15 s. */
  timeoutMs?: number;
  /** Default 20 ms. */
  intervalMs?: number;
}

/** Repeats `check` until it neither throws nor returns `false`, and gives its result. Ends with its last failure. */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 15_000, intervalMs = 20 }: EventuallyOptions = {},
): Promise<Exclude<T, false>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      const result = await check();
      if (result !== false) return result as Exclude<T, false>;
      if (performance.now() > deadline) throw new Error(`still false after ${timeoutMs} ms: ${check}`);
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(intervalMs);
  }
}
