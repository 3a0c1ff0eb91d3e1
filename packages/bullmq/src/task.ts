import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "@warrenmq/base";

const RETRY_MS = 1000;
const GRACE_MS = 2000;

/** Resolves after the time, or as soon as the signal is aborted. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** Settles as `work` does, but gives it only a moment more once the signal is aborted. */
export function untilAborted<Result>(
  work: Promise<Result>,
  signal: AbortSignal,
  graceMs: number = GRACE_MS,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      timer = setTimeout(reject, graceMs, signal.reason);
    };
    if (signal.aborted) giveUp();
    else signal.addEventListener("abort", giveUp);
    void work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
    });
  });
}

/** One go at a task's work, on connections of its own. */
export interface Attempt {
  /** Aborted when the task is stopped or the attempt has failed. The work then cleans up and returns. */
  readonly signal: AbortSignal;
  fail(error: unknown): void;
  /** Says that the work is going well. */
  succeed(): void;
  /** Tells of trouble that the work gets past by itself. */
  report(error: unknown): void;
}

/** Background work that starts over after any failure, until it is stopped. */
export class Task {
  /** What went wrong last, unless the work has gone well since. */
  problem: string | undefined;
  private isStopped = false;
  private current = new AbortController();
  private readonly running: Promise<void>;

  constructor(
    private readonly logger: Logger,
    private readonly title: string,
    work: (attempt: Attempt) => Promise<void>,
  ) {
    this.running = this.run(work);
  }

  stop(): Promise<void> {
    this.isStopped = true;
    this.current.abort();
    return this.running;
  }

  private async run(work: (attempt: Attempt) => Promise<void>): Promise<void> {
    while (!this.isStopped) {
      const attempt = this.newAttempt();
      await work(attempt).catch(attempt.fail);
      this.current = new AbortController();
      if (!this.isStopped) await pause(RETRY_MS, this.current.signal);
    }
  }

  private newAttempt(): Attempt {
    const controller = this.current;
    const { signal } = controller;
    // Every job in hand listens.
    setMaxListeners(0, signal);
    const report = (error: unknown): void => {
      // Only the text: an ioredis error carries its command's arguments, which for a login are the password.
      const problem = error instanceof Error ? error.message : String(error);
      if (signal.aborted || problem === this.problem) return;
      this.problem = problem;
      this.logger.warn({ problem }, `${this.title} is failing, and keeps trying`);
    };
    return {
      signal,
      report,
      fail(error) {
        report(error);
        controller.abort();
      },
      succeed: () => {
        if (signal.aborted || this.problem === undefined) return;
        this.problem = undefined;
        this.logger.info({}, `${this.title} works again`);
      },
    };
  }
}
