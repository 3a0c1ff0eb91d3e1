import type { Admin, QueueRow } from "@warrenmq/admin";
import { forEachInTurns, type Logger } from "@warrenmq/base";
import { type Figures, figuresOf, HISTORY_MS, isCounter, NO_FIGURES, type Track } from "./figures.js";
import { Series } from "./series.js";

const MIN_SAMPLE_INTERVAL_MS = 2000;
/** Sampling slows down as queues multiply, which caps both its share of Redis and the memory that history takes. */
const SAMPLE_INTERVAL_PER_QUEUE_MS = 4;

const add = (a: Figures, b: Figures): Figures => a.map((value, figure) => value + (b[figure] ?? 0));
const countersOf = (figures: Figures): Figures => figures.map((value, figure) => (isCounter(figure) ? value : 0));
const keyOf = (queue: QueueRow): string => `${queue.vhost.length}:${queue.vhost}${queue.name}`;

/**
 * Redis keeps each queue's running totals. This samples them, so that rates and charts have a past to compare with.
 * A vhost's totals add up its queues' increases, so they do not fall when a queue is deleted.
 */
export class History {
  #queues = new Map<string, Track>();
  readonly #vhosts = new Map<string, Track>();
  #total = NO_FIGURES;
  #hasRead = false;
  #sampledAtMs: number | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<QueueRow[]> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(
    private readonly admin: Admin,
    private readonly logger: Logger,
  ) {}

  start(): void {
    void this.readAll()
      .then(
        () => this.#sample(),
        (error) => this.#isStopped || this.logger.warn({ err: error }, "Could not sample the queues' statistics"),
      )
      .finally(() => {
        const intervalMs = Math.max(MIN_SAMPLE_INTERVAL_MS, this.#queues.size * SAMPLE_INTERVAL_PER_QUEUE_MS);
        if (!this.#isStopped) this.#timer = setTimeout(() => this.start(), intervalMs).unref();
      });
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  /** Every queue, as of no earlier than this call. One read runs at a time, and those who wait share the next. */
  readAll(): Promise<QueueRow[]> {
    this.#next ??= this.#running.then(async () => {
      this.#running = Promise.allSettled([this.#next]);
      this.#next = undefined;
      const [queues, vhosts] = await Promise.all([this.admin.topology.queues(), this.admin.vhosts.list()]);
      const names = new Set(vhosts.map(({ name }) => name));
      for (const vhost of this.#vhosts.keys()) if (!names.has(vhost)) this.#vhosts.delete(vhost);
      await this.#update(queues);
      return queues;
    });
    return this.#next;
  }

  ofQueue(queue: QueueRow): Track {
    return { series: this.#queues.get(keyOf(queue))?.series ?? new Series(HISTORY_MS), current: figuresOf(queue) };
  }

  /** As of the latest `readAll`. */
  ofVhosts(isWanted: (vhost: string) => boolean): Track[] {
    return [...this.#vhosts].filter(([vhost]) => isWanted(vhost)).map(([, track]) => track);
  }

  /** As of the latest `readAll`. It includes what passed through vhosts that are gone. */
  get total(): Track {
    return { series: new Series(HISTORY_MS), current: this.#total };
  }

  async #update(rows: readonly QueueRow[]): Promise<void> {
    const totals = new Map([...this.#vhosts].map(([vhost, { current }]) => [vhost, countersOf(current)]));
    let total = countersOf(this.#total);
    const queues = new Map<string, Track>();
    await forEachInTurns(rows, (row) => {
      const key = keyOf(row);
      const previous = this.#queues.get(key);
      const current = figuresOf(row);
      // Totals count from this server's start, as a Prometheus counter does.
      const baseline = previous?.current ?? (this.#hasRead ? NO_FIGURES : current);
      const share = current.map((value, figure) =>
        isCounter(figure) ? Math.max(0, value - (baseline[figure] ?? 0)) : value,
      );
      totals.set(row.vhost, add(totals.get(row.vhost) ?? NO_FIGURES, share));
      total = add(total, share);
      queues.set(key, {
        series: previous && !wentBack(previous.current, current) ? previous.series : this.#newSeries(),
        current,
      });
    });
    this.#total = total;
    this.#queues = queues;
    this.#hasRead = true;
    for (const [vhost, current] of totals) {
      this.#vhosts.set(vhost, { series: this.#vhosts.get(vhost)?.series ?? this.#newSeries(), current });
    }
  }

  /** What was not there at the last sample started from nothing after it. */
  #newSeries(): Series {
    const series = new Series(HISTORY_MS);
    if (this.#sampledAtMs !== undefined) series.record(this.#sampledAtMs, NO_FIGURES);
    return series;
  }

  #sample(): void {
    this.#sampledAtMs = Date.now();
    for (const tracks of [this.#queues, this.#vhosts]) {
      for (const { series, current } of tracks.values()) series.record(this.#sampledAtMs, current);
    }
  }
}

/** The queue was deleted and declared again. */
function wentBack(previous: Figures, current: Figures): boolean {
  return current.some((value, figure) => isCounter(figure) && value < (previous[figure] ?? 0));
}
