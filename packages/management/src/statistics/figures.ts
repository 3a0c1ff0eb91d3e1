import type { QueueRow } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import { badRequest } from "../http/errors.js";
import { wholeNumber } from "../http/input.js";
import type { Series } from "./series.js";

const LEVELS = ["messages", "messages_ready", "messages_unacknowledged", "messages_delayed"] as const;
const COUNTERS = ["publish", "deliver_get", "ack", "redeliver", "dead_letter", "deduplicate"] as const;

/** A queue's are its levels and then its running totals, in the order above. */
export type Figures = readonly number[];

export const NO_FIGURES: Figures = [...LEVELS, ...COUNTERS].map(() => 0);

export const isCounter = (figure: number): boolean => figure >= LEVELS.length;

export function figuresOf(queue: QueueRow): Figures {
  return [...LEVELS.map((name) => queue[name]), ...COUNTERS.map((name) => queue.message_stats[name])];
}

export const add = (a: Figures, b: Figures): Figures => a.map((value, figure) => value + (b[figure] ?? 0));

/** The past and present of one thing's figures. */
export interface Track {
  readonly series: Series;
  readonly current: Figures;
}

export const HISTORY_MS = 5 * 60_000;
const RATE_WINDOW_MS = 5000;
const DEFAULT_INCREMENT_SECONDS = 5;
/** For each figure, summed over a reply's rows. */
const MAX_SAMPLES = 100_000;
const seconds = wholeNumber.pipe(z.number().positive()).optional();

/** RabbitMQ's way to ask for samples: how far back, and how far apart. */
export const SampleQuery = z.object({
  lengths_age: seconds,
  lengths_incr: seconds,
  msg_rates_age: seconds,
  msg_rates_incr: seconds,
  data_rates_age: seconds,
  data_rates_incr: seconds,
});

export type SampleQuery = z.infer<typeof SampleQuery>;

const SAMPLE_KINDS = ["lengths", "msg_rates", "data_rates"] as const;

export function checkSampleCount(rowCount: number, asked: SampleQuery): void {
  for (const kind of SAMPLE_KINDS) {
    const ageSeconds = Math.min(asked[`${kind}_age`] ?? 0, HISTORY_MS / 1000);
    if ((rowCount * ageSeconds) / (asked[`${kind}_incr`] ?? DEFAULT_INCREMENT_SECONDS) <= MAX_SAMPLES) continue;
    throw badRequest(`A reply may hold ${MAX_SAMPLES} samples of a figure; ask for a page, or raise ${kind}_incr`);
  }
}

export type Measured<Name extends string> = Record<Name, number> & Record<`${Name}_details`, Api.Details>;

interface Selection<Name extends string> {
  /** Of figures that follow one another in the tracks. */
  readonly names: readonly Name[];
  readonly first?: number;
  /** Lengths can fall, and the others are running totals. */
  readonly kind: (typeof SAMPLE_KINDS)[number];
  /** When the tracks' `current` was read. */
  readonly nowMs?: number;
}

/** The sum of the tracks, each figure with its rate of change and the samples asked for. */
export function measure<Name extends string>(
  tracks: readonly Track[],
  { names, first = 0, kind, nowMs = Date.now() }: Selection<Name>,
  asked: SampleQuery,
): Measured<Name> {
  const earliestMs = tracks.reduce((earliest, { series }) => Math.min(earliest, series.startMs), nowMs);
  const startMs = Math.max(earliestMs, nowMs - HISTORY_MS);
  const windowMs = Math.min(RATE_WINDOW_MS, nowMs - startMs);
  const sumAt = (figure: number, timeMs: number): number =>
    tracks.reduce((sum, { series, current }) => {
      const value = current[figure] ?? 0;
      return sum + (timeMs === nowMs ? value : series.valueAt(figure, timeMs, { timeMs: nowMs, value }));
    }, 0);
  const [age, increment = DEFAULT_INCREMENT_SECONDS] = [asked[`${kind}_age`], asked[`${kind}_incr`]];
  const times = age === undefined ? undefined : sampleTimes(Math.max(startMs, nowMs - age * 1000), nowMs, increment);

  const fields: Record<string, number | Api.Details> = {};
  for (const [offset, name] of names.entries()) {
    const figure = first + offset;
    const value = sumAt(figure, nowMs);
    const rate = perSecond(value - sumAt(figure, nowMs - windowMs), windowMs);
    const samples = times?.map((timestamp) => ({ sample: Math.round(sumAt(figure, timestamp)), timestamp }));
    fields[name] = value;
    fields[`${name}_details`] = {
      rate: kind === "lengths" ? rate : Math.max(0, rate),
      ...(samples && summary(samples)),
    };
  }
  return fields as Measured<Name>;
}

export function measureQueues(
  tracks: readonly Track[],
  asked: SampleQuery,
): { backlog: Api.Backlog; flow: Api.MessageStats } {
  return {
    backlog: measure(tracks, { names: LEVELS, kind: "lengths" }, asked),
    flow: measure(tracks, { names: COUNTERS, first: LEVELS.length, kind: "msg_rates" }, asked),
  };
}

const perSecond = (change: number, spanMs: number): number => spanMs && Math.round((change * 10_000) / spanMs) / 10;

type Sample = NonNullable<Api.Details["samples"]>[number];

function summary(samples: Sample[]): { samples: Sample[]; avg: number; avg_rate: number } {
  const [newest, oldest] = [samples[0], samples.at(-1)] as [Sample, Sample];
  return {
    samples,
    avg: samples.reduce((sum, { sample }) => sum + sample, 0) / samples.length,
    avg_rate: perSecond(newest.sample - oldest.sample, newest.timestamp - oldest.timestamp),
  };
}

/** Newest first, on round multiples, so that successive replies agree on the past. Clients count on at least one. */
function sampleTimes(fromMs: number, untilMs: number, incrementSeconds: number): number[] {
  const stepMs = incrementSeconds * 1000;
  const times: number[] = [];
  for (let time = untilMs - (untilMs % stepMs); time >= fromMs; time -= stepMs) times.push(time);
  return times.length > 0 ? times : [untilMs];
}
