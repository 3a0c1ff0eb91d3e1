import { type Admin, CHURN_COUNTS, type TrafficReport } from "@warrenmq/admin";
import { forEachInTurns, type Logger } from "@warrenmq/base";
import { BODY_SIZE_BOUNDS } from "@warrenmq/core";
import { add, type Figures, type Measured, measure, type SampleQuery } from "./figures.js";
import { Sampler } from "./sampler.js";
import { Tracks } from "./tracks.js";

const SAMPLE_INTERVAL_PER_PROCESS_MS = 40;
const SAMPLE_INTERVAL_PER_TRACK_MS = 4;
/** A process that has been silent for this long is taken to have ended, and an exchange to have been deleted. */
const FORGET_AFTER_MS = 60 * 60_000;

/** Those that the queues cannot count. */
const PROCESS_COUNTS = [
  "confirm",
  "drop_unroutable",
  "return_unroutable",
  "deliver",
  "deliver_no_ack",
  "get",
  "get_no_ack",
  "get_empty",
] as const;
const COUNTS = [...PROCESS_COUNTS, ...CHURN_COUNTS, "publish", "publish_confirmable"] as const;
const EXCHANGE_COUNTS = ["publish_in", "publish_out"] as const;

const TOTAL = "";
const keyOf = (...names: string[]): string => JSON.stringify(names);

/** A vhost's figures are its `COUNTS`, then the bytes published, then the bodies by size. */
function* figuresIn({ vhosts }: TrafficReport): Generator<[key: string, figures: Figures, isOfVhost: boolean]> {
  for (const { vhost, counts, bodyBytes, bodiesBySize, exchanges } of vhosts) {
    yield [keyOf(vhost), [...COUNTS.map((name) => counts[name]), bodyBytes, ...bodiesBySize], true];
    for (const [name, ...figures] of exchanges) yield [keyOf(vhost, name), figures, false];
  }
}

export interface TrafficTotals {
  readonly counts: Readonly<Record<(typeof COUNTS)[number], number>>;
  readonly bodyBytes: number;
  readonly bodiesBySize: readonly number[];
}

/**
 * Each process counts its own traffic. This adds up their increases, so that totals do not fall when one ends.
 * Requests are answered from the latest read, which keeps a busy worker from delaying them.
 */
export class TrafficHistory extends Sampler<TrafficTotals> {
  readonly #tracks = new Tracks();
  readonly #totals = new Map<string, { figures: Figures; seenAtMs: number }>();
  /** By process and key. */
  readonly #reported = new Map<string, { figures: Figures; seenAtMs: number }>();
  #readAtMs: number | undefined;
  protected intervalMs = 0;

  constructor(
    private readonly admin: Admin,
    logger: Logger,
  ) {
    super(logger);
  }

  /** Without names, of all vhosts that there have been. */
  messagesOf(vhosts: readonly string[] | undefined, asked: SampleQuery): Measured<(typeof PROCESS_COUNTS)[number]> {
    return this.#measure(vhosts?.map((vhost) => keyOf(vhost)) ?? [TOTAL], PROCESS_COUNTS, 0, asked);
  }

  churnOf(vhosts: readonly string[] | undefined, asked: SampleQuery): Measured<(typeof CHURN_COUNTS)[number]> {
    return this.#measure(vhosts?.map((vhost) => keyOf(vhost)) ?? [TOTAL], CHURN_COUNTS, PROCESS_COUNTS.length, asked);
  }

  /** Undefined, as in RabbitMQ, until something has been published to it. */
  ofExchange(vhost: string, name: string, asked: SampleQuery): object | undefined {
    const key = keyOf(vhost, name);
    return this.#totals.has(key) ? this.#measure([key], EXCHANGE_COUNTS, 0, asked) : undefined;
  }

  #measure<Name extends string>(
    keys: readonly string[],
    names: readonly Name[],
    first: number,
    asked: SampleQuery,
  ): Measured<Name> {
    const tracks = keys.map((key) => this.#tracks.of(key, this.#totals.get(key)?.figures ?? []));
    return measure(tracks, { names, first, kind: "msg_rates", nowMs: this.#readAtMs }, asked);
  }

  protected async take(): Promise<TrafficTotals> {
    const reports = await this.admin.clients.traffic();
    const seenAtMs = Date.now();
    const increase = (key: string, by: Figures): void =>
      void this.#totals.set(key, { figures: add(by, this.#totals.get(key)?.figures ?? []), seenAtMs });
    for (const report of reports) {
      await forEachInTurns(figuresIn(report), ([key, figures, isOfVhost]) => {
        // Totals count from this server's start, as a Prometheus counter does.
        const before =
          this.#reported.get(report.process + key)?.figures ?? (this.#readAtMs === undefined ? figures : []);
        const change = figures.map((value, figure) => Math.max(0, value - (before[figure] ?? 0)));
        this.#reported.set(report.process + key, { figures, seenAtMs });
        increase(key, change);
        if (isOfVhost) increase(TOTAL, change);
      });
    }
    for (const entries of [this.#totals, this.#reported]) {
      for (const [key, entry] of entries) if (entry.seenAtMs < seenAtMs - FORGET_AFTER_MS) entries.delete(key);
    }
    this.#readAtMs = seenAtMs;
    this.intervalMs =
      reports.length * SAMPLE_INTERVAL_PER_PROCESS_MS + this.#totals.size * SAMPLE_INTERVAL_PER_TRACK_MS;

    const total = this.#totals.get(TOTAL)?.figures ?? [];
    return {
      counts: Object.fromEntries(COUNTS.map((name, figure) => [name, total[figure] ?? 0])) as TrafficTotals["counts"],
      bodyBytes: total[COUNTS.length] ?? 0,
      bodiesBySize: BODY_SIZE_BOUNDS.map((_, sizeClass) => total[COUNTS.length + 1 + sizeClass] ?? 0),
    };
  }

  protected record(): Promise<void> {
    const readings = this.#totals.entries().map(([key, { figures }]) => [key, figures] as const);
    return this.#tracks.record(readings, this.#readAtMs as number);
  }
}
