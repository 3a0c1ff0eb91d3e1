import { WarrenError } from "@warrenmq/base";
import type { Logger } from "pino";

export interface Part {
  close(): Promise<void> | void;
}

/** Longer than the gateway's own drain, and shorter than the 30 s that Kubernetes allows. */
const STOP_TIMEOUT_MS = 25_000;

/** The running parts of a process. They stop in the reverse of the order in which they started. */
export class Parts {
  readonly #parts: Part[] = [];

  add<P extends Part>(part: P): P {
    this.#parts.push(part);
    return part;
  }

  /** Closes every part, also after one has failed. Resolves to whether all closed cleanly. */
  async close(logger: Logger): Promise<boolean> {
    let clean = true;
    for (let part = this.#parts.pop(); part; part = this.#parts.pop()) {
      try {
        await part.close();
      } catch (err) {
        logger.error({ err }, "a part did not stop cleanly");
        clean = false;
      }
    }
    return clean;
  }
}

/**
 * Resolves at the first request to stop. Repeats change nothing: one Ctrl-C arrives twice under npm, which passes on
 * the signal that the terminal has already sent to the whole group.
 */
export function stopRequested(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, resolve);
  });
}

export async function stopAndExit(parts: Parts, logger: Logger, status: number): Promise<never> {
  setTimeout(() => {
    logger.error(`still draining after ${STOP_TIMEOUT_MS / 1000} s; exiting. Unacknowledged messages will come again`);
    process.exit(1);
  }, STOP_TIMEOUT_MS);
  const clean = await parts.close(logger);
  process.exit(clean ? status : 1);
}

/** Our own errors say what to do. Any other is a bug, and its stack is the useful part. */
export const explain = (error: unknown): string =>
  error instanceof WarrenError ? error.message : String((error as Error).stack ?? error);
