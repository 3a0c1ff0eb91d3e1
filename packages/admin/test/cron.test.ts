import { expect, test } from "vitest";
import { nextCronTick } from "../dist/schedules/cron.js";

// Each row: the pattern, its zone, a moment, and the ticks that follow it, in UTC.
test.each([
  ["0,1 2 * * *", "America/New_York", "2027-03-13T12:00", "03-14T07:00 03-14T07:01 03-15T06:00"],
  ["0,1 2 14 3 *", "America/New_York", "2026-07-01T00:00", "03-14T07:00 03-14T07:01"],
  ["30 2,3 * * *", "Europe/Berlin", "2027-03-27T12:00", "03-28T01:30 03-29T00:30"],
  ["15,40 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00", "10-02T15:40 10-02T15:45 10-03T15:15"],
  ["0,30 0 * * 0", "America/Santiago", "2027-09-01T00:00", "09-05T04:00 09-05T04:30 09-12T03:00"],
  ["30 1,2 * * *", "Antarctica/Troll", "2027-03-27T12:00", "03-28T01:30 03-28T02:30 03-28T23:30"],
  ["*/30 * * * *", "America/New_York", "2027-03-14T06:10", "03-14T06:30 03-14T07:00 03-14T07:30 03-14T08:00"],
  ["0,30 1 * * *", "America/New_York", "2027-11-06T12:00", "11-07T05:00 11-07T05:30 11-08T06:00"],
  ["30 * * * *", "America/New_York", "2027-11-07T05:00", "11-07T05:30 11-07T06:30 11-07T07:30"],
])("%s in %s after %s ticks at %s, whenever it is asked", (pattern, zone, start, expected) => {
  let previous = Date.parse(`${start}Z`);
  for (const tick of expected.split(" ").map((time) => Date.parse(`2027-${time}Z`))) {
    for (const now of [previous, previous + 1, Math.floor((previous + tick) / 2), tick - 1]) {
      expect(new Date(nextCronTick(pattern, zone, now))).toEqual(new Date(tick));
    }
    previous = tick;
  }
});
