import type { QueueRow } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import { wholeNumber } from "../http/input.js";
import type { Series } from "./series.js";

const LEVELS = ["messages", "messages_ready", "messages_unacknowledged", "messages_delayed"] as const;
const COUNTERS = ["publish", "deliver_get", "ack", "redeliver", "dead_letter", "deduplicate"] as const;

/** A queue's levels and then its running totals, in the order above. */
export type Figures = readonly number[];

export const NO_FIGURES: Figures = [...LEVELS, ...COUNTERS].map(() => 0);

export const isCounter = (figure: number): boolean => figure >= LEVELS.length;

export function figuresOf(queue: QueueRow): Figures {
  return [...LEVELS.map((name) => queue[name]), ...COUNTERS.map((name) => queue.message_stats[name])];
}

/** The past and present of one queue or vhost. */
export interface Track {
  readonly series: Series;
  readonly current: Figures;
}

export const HISTORY_MS = 5 * 60_000;
const RATE_WINDOW_MS = 5000;
const seconds = wholeNumber.pipe(z.number().positive());

/** RabbitMQ's way to ask for samples: how far back, and how far apart. */
export const SampleQuery = z.object({
  lengths_age: seconds.optional(),
  lengths_incr: seconds.optional(),
  msg_rates_age: seconds.optional(),
  msg_rates_incr: seconds.optional(),
});

export type SampleQuery = z.infer<typeof SampleQuery>;

export interface Measures {
  backlog: Api.Backlog;
  flow: Api.MessageStats;
}

/** The sum of the tracks, each figure with its rate of change and the samples asked for. */
export function measure(tracks: readonly Track[], asked: SampleQuery = {}): Measures {
  const nowMs = Date.now();
  const earliestMs = tracks.reduce((earliest, { series }) => Math.min(earliest, series.startMs), nowMs);
  const startMs = Math.max(earliestMs, nowMs - HISTORY_MS);
  const windowMs = Math.min(RATE_WINDOW_MS, nowMs - startMs);
  const sumAt = (figure: number, timeMs: number): number =>
    tracks.reduce((sum, { series, current }) => {
      const value = current[figure] ?? 0;
      return sum + (timeMs === nowMs ? value : series.valueAt(figure, timeMs, { timeMs: nowMs, value }));
    }, 0);

  const describe = (names: readonly string[], firstFigure: number, age?: number, increment = 5): object => {
    const times = age === undefined ? undefined : sampleTimes(Math.max(startMs, nowMs - age * 1000), nowMs, increment);
    const fields: Record<string, number | Api.Details> = {};
    for (const [offset, name] of names.entries()) {
      const figure = firstFigure + offset;
      const value = sumAt(figure, nowMs);
      const rate = windowMs && Math.round(((value - sumAt(figure, nowMs - windowMs)) * 10_000) / windowMs) / 10;
      fields[name] = value;
      fields[`${name}_details`] = {
        rate: isCounter(figure) ? Math.max(0, rate) : rate,
        samples: times?.map((timestamp) => ({ sample: Math.round(sumAt(figure, timestamp)), timestamp })),
      };
    }
    return fields;
  };
  return {
    backlog: describe(LEVELS, 0, asked.lengths_age, asked.lengths_incr) as Api.Backlog,
    flow: describe(COUNTERS, LEVELS.length, asked.msg_rates_age, asked.msg_rates_incr) as Api.MessageStats,
  };
}

/** Newest first, on round multiples, so that successive replies agree on the past. */
function sampleTimes(fromMs: number, untilMs: number, incrementSeconds: number): number[] {
  const stepMs = incrementSeconds * 1000;
  const times: number[] = [];
  for (let time = untilMs - (untilMs % stepMs); time >= fromMs; time -= stepMs) times.push(time);
  return times;
}
