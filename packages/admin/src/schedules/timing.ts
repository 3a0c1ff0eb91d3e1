import { invalid } from "../checks.js";

const SHORTEST_INTERVAL_MS = 100;
const LONGEST_INTERVAL_MS = 366 * 86_400_000;
const LONGEST_PATTERN = 500;

export type Timing = { readonly cron: string; readonly time_zone: string } | { readonly every_ms: number };

export interface TimingInput {
  /** Five fields, or six with seconds first, or a name such as `@daily`. */
  readonly cron?: string | undefined;
  /** An IANA name, for `cron`. Default UTC. */
  readonly time_zone?: string | undefined;
  readonly every_ms?: number | undefined;
}

/** The first tick after `now`. An interval counts from `since`. */
export async function nextTick(timing: Timing, since: number, now: number = Date.now()): Promise<number> {
  if ("every_ms" in timing) {
    return since + (Math.floor(Math.max(now - since, 0) / timing.every_ms) + 1) * timing.every_ms;
  }
  const { nextCronTick } = await import("./cron.js");
  return nextCronTick(timing.cron, timing.time_zone, now);
}

export async function checkTiming({ cron, time_zone, every_ms }: TimingInput): Promise<Timing> {
  if (cron !== undefined && every_ms === undefined) return checkCron(cron, time_zone ?? "UTC");
  if (cron !== undefined || every_ms === undefined) {
    throw invalid("a schedule needs a cron pattern or an interval, and not both");
  }
  if (time_zone !== undefined) throw invalid("a time zone goes with a cron pattern, not with an interval");
  if (!Number.isInteger(every_ms) || every_ms < SHORTEST_INTERVAL_MS || every_ms > LONGEST_INTERVAL_MS) {
    throw invalid(`the interval must be whole milliseconds, from ${SHORTEST_INTERVAL_MS} ms to 366 days`);
  }
  return { every_ms };
}

async function checkCron(pattern: string, time_zone: string): Promise<Timing> {
  if (pattern.length > LONGEST_PATTERN) throw invalid(`a cron pattern may have ${LONGEST_PATTERN} characters at most`);
  const fields = pattern.trim().split(/\s+/);
  const timing = { cron: fields.join(" "), time_zone };
  const refusal = (why: string): Error => invalid(`the cron pattern '${timing.cron}' is not valid: ${why}`);
  // The parser would pad a short pattern, and draw a new value for H at every tick.
  if (fields.length !== 5 && fields.length !== 6 && !/^@\w+$/.test(timing.cron)) {
    throw refusal("write minute, hour, day, month and weekday, as in '0 9 * * 1-5'");
  }
  if (/\bH\b/i.test(timing.cron)) throw refusal("H is not supported; choose a value");
  try {
    new Intl.DateTimeFormat("en", { timeZone: time_zone });
  } catch {
    throw invalid(`unknown time zone '${time_zone}'; use a name such as Europe/Berlin or UTC`);
  }
  await nextTick(timing, 0).catch((error: Error) => Promise.reject(refusal(error.message)));
  return timing;
}
