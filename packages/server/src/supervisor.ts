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

/** Starts a child, and another each time one ends. Only the first must succeed; later failures are logged and retried. */
export async function keepRunning<C extends Child>(
  name: string,
  start: () => C,
  logger: Logger,
): Promise<{ first: C; close(): Promise<void> }> {
  let current = start();
  let closed = false;
  let timer: NodeJS.Timeout | undefined;

  function restartAfter(delayMs: number): void {
    timer = setTimeout(() => {
      current = start();
      current.ready.then(
        () => {
          logger.info({ childPid: current.pid }, `${name} is back`);
          void watch();
        },
        (error: Error) => {
          if (closed) return;
          logger.error({}, `${name} could not restart: ${error.message}`);
          restartAfter(Math.min(delayMs * 2, MAX_RESTART_DELAY_MS));
        },
      );
    }, delayMs);
  }

  async function watch(): Promise<void> {
    const endedBy = await current.ended;
    if (closed) return;
    logger.error({ childPid: current.pid, endedBy }, `${name} died; starting it again`);
    restartAfter(FIRST_RESTART_DELAY_MS);
  }

  await current.ready;
  void watch();
  return {
    first: current,
    close() {
      closed = true;
      clearTimeout(timer);
      return current.stop();
    },
  };
}
