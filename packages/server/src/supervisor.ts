import type { Logger } from "@warrenmq/base";

/** One run of a child process. */
export interface Child {
  readonly pid: number | undefined;
  /** Rejects, with the reason, if the child ends before it serves. */
  readonly ready: Promise<unknown>;
  /** Resolves with the signal or status that ended it. */
  readonly ended: Promise<string | number | null>;
  stop(): Promise<void>;
}

const FIRST_RESTART_DELAY_MS = 100;
const MAX_RESTART_DELAY_MS = 5_000;
/** A child that ends sooner than this has not recovered, and the next one waits longer. */
const STABLE_AFTER_MS = 10_000;

/** Starts a child, and another each time one ends. Only the first must succeed; later failures are logged and retried. */
export async function keepRunning<C extends Child>(
  name: string,
  start: () => C | Promise<C>,
  logger: Logger,
): Promise<{ first: C; close(): Promise<void> }> {
  let starting = start();
  let closed = false;
  let timer: NodeJS.Timeout | undefined;
  let delayMs = FIRST_RESTART_DELAY_MS;

  function restartLater(): void {
    timer = setTimeout(restart, delayMs);
    delayMs = Math.min(delayMs * 2, MAX_RESTART_DELAY_MS);
  }

  async function restart(): Promise<void> {
    try {
      starting = start();
      const child = await starting;
      await child.ready;
      logger.info({ childPid: child.pid }, `${name} is back`);
      void watch(child);
    } catch (error) {
      if (closed) return;
      logger.error({}, `${name} could not restart: ${(error as Error).message}`);
      restartLater();
    }
  }

  async function watch(child: C): Promise<void> {
    const readyAt = performance.now();
    const endedBy = await child.ended;
    if (closed) return;
    logger.error({ childPid: child.pid, endedBy }, `${name} died; starting it again`);
    if (performance.now() - readyAt > STABLE_AFTER_MS) delayMs = FIRST_RESTART_DELAY_MS;
    restartLater();
  }

  const first = await starting;
  await first.ready;
  void watch(first);
  return {
    first,
    async close() {
      closed = true;
      clearTimeout(timer);
      const child = await Promise.resolve(starting).catch(() => undefined);
      await child?.stop();
    },
  };
}
