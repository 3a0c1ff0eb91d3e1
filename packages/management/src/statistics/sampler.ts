import type { Logger } from "@warrenmq/base";

const MIN_INTERVAL_MS = 2000;

/** Reads figures on request, and also at intervals, so that rates and charts have a past to compare with. */
export abstract class Sampler<Reading> {
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<Reading> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(private readonly logger: Logger) {}

  protected abstract take(): Promise<Reading>;

  protected abstract record(reading: Reading): void | Promise<void>;

  /** Grows with what there is to read, which caps both the sampler's share of the machine and the memory that it takes. */
  protected abstract get intervalMs(): number;

  start(): void {
    void this.read()
      .then((reading) => this.record(reading))
      .catch((error) => this.#isStopped || this.logger.warn({ err: error }, "Could not sample statistics"))
      .finally(() => {
        if (this.#isStopped) return;
        this.#timer = setTimeout(() => this.start(), Math.max(MIN_INTERVAL_MS, this.intervalMs)).unref();
      });
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  /** As of no earlier than this call. One read runs at a time, and those who wait share the next. */
  read(): Promise<Reading> {
    this.#next ??= this.#running.then(() => {
      this.#running = Promise.allSettled([this.#next]);
      this.#next = undefined;
      return this.take();
    });
    return this.#next;
  }
}
