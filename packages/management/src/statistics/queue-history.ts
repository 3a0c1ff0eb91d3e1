import type { Admin, QueueRow } from "@warrenmq/admin";
import { forEachInTurns, type Logger } from "@warrenmq/base";
import { add, type Figures, figuresOf, HISTORY_MS, isCounter, NO_FIGURES, type Track } from "./figures.js";
import { Sampler } from "./sampler.js";
import { Series } from "./series.js";

const SAMPLE_INTERVAL_PER_QUEUE_MS = 4;

const countersOf = (figures: Figures): Figures => figures.map((value, figure) => (isCounter(figure) ? value : 0));
const keyOf = (queue: QueueRow): string => `${queue.vhost.length}:${queue.vhost}${queue.name}`;

/**
 * Redis keeps each queue's running totals. A vhost's add up its queues' increases, so they do not fall when a queue is
 * deleted.
 */
export class QueueHistory extends Sampler<QueueRow[]> {
  #queues = new Map<string, Track>();
  readonly #vhosts = new Map<string, Track>();
  #total = NO_FIGURES;
  readonly #totalSeries = new Series(HISTORY_MS);
  #hasRead = false;
  #sampledAtMs: number | undefined;

  constructor(
    private readonly admin: Admin,
    logger: Logger,
  ) {
    super(logger);
  }

  protected get intervalMs(): number {
    return this.#queues.size * SAMPLE_INTERVAL_PER_QUEUE_MS;
  }

  protected async take(): Promise<QueueRow[]> {
    const [queues, vhosts] = await Promise.all([this.admin.topology.queues(), this.admin.vhosts.list()]);
    const names = new Set(vhosts.map(({ name }) => name));
    for (const vhost of this.#vhosts.keys()) if (!names.has(vhost)) this.#vhosts.delete(vhost);
    await this.#update(queues);
    return queues;
  }

  ofQueue(queue: QueueRow): Track {
    return { series: this.#queues.get(keyOf(queue))?.series ?? new Series(HISTORY_MS), current: figuresOf(queue) };
  }

  /** As of the latest read. */
  ofVhosts(names: readonly string[]): Track[] {
    return names.flatMap((name) => this.#vhosts.get(name) ?? []);
  }

  /** As of the latest read. It includes what passed through vhosts that are gone. */
  get total(): Track {
    return { series: this.#totalSeries, current: this.#total };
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

  protected record(): void {
    this.#sampledAtMs = Date.now();
    this.#totalSeries.record(this.#sampledAtMs, this.#total);
    for (const tracks of [this.#queues, this.#vhosts]) {
      for (const { series, current } of tracks.values()) series.record(this.#sampledAtMs, current);
    }
  }
}

/** The queue was deleted and declared again. */
function wentBack(previous: Figures, current: Figures): boolean {
  return current.some((value, figure) => isCounter(figure) && value < (previous[figure] ?? 0));
}
