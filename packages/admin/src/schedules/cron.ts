// A cron pattern names times on a zone's wall clock. The parser finds those, and this file their moments.
import { CronExpressionParser } from "cron-parser";

const DAY_MS = 86_400_000;
/** No zone changes its clocks twice within twice this, or by more than a day. */
const HORIZON_MS = 3 * DAY_MS;

/**
 * The first tick after `now`. A time that the clocks skip comes as if they had not changed yet. One that they repeat
 * comes the first time only, unless the pattern takes every hour.
 */
export function nextCronTick(pattern: string, timeZone: string, now: number): number {
  const offsetAt = offsetsIn(timeZone);
  const cron = CronExpressionParser.parse(pattern, { tz: "UTC" });
  const tickAfter = (moment: number, offset: number): number => {
    cron.reset(new Date(moment + offset));
    return cron.next().getTime() - offset;
  };
  const nearTick = (from: number): number => {
    const [before, after] = [offsetAt(from - HORIZON_MS), offsetAt(from + HORIZON_MS)];
    const byOldClock = tickAfter(from, before);
    if (before === after) return byOldClock;
    const change = firstMoment(from - HORIZON_MS, from + HORIZON_MS, (moment) => offsetAt(moment) === after);
    const skipped = Math.max(after - before, 0);
    const repeated = cron.fields.hour.values.length === 24 ? 0 : Math.max(before - after, 0);
    const byNewClock = tickAfter(Math.max(from, change + repeated - 1), after);
    return byOldClock < change + skipped ? Math.min(byOldClock, byNewClock) : byNewClock;
  };
  for (let from = now; ; ) {
    const tick = nearTick(from);
    if (tick <= from + HORIZON_MS) return tick;
    // The clocks may change before a tick that is this far off.
    from = tick - 2 * DAY_MS;
  }
}

/** How far the zone's clocks are ahead of UTC at a moment, in milliseconds. */
function offsetsIn(timeZone: string): (moment: number) => number {
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  return (moment) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(moment)) ?? [];
    return (sign === "-" ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
  };
}

function firstMoment(low: number, high: number, holds: (moment: number) => boolean): number {
  if (high - low <= 1) return high;
  const middle = Math.floor((low + high) / 2);
  return holds(middle) ? firstMoment(low, middle, holds) : firstMoment(middle, high, holds);
}
