import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Pace } from "../../src/subscription/read-ahead/pace.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each job is followed by a wait for Redis to answer its ack, and then by a lull. */
function windowAfter(...stretches) {
  const redis = { isSettling: false };
  const pace = new Pace(redis);
  for (const { jobs = 200, jobMs = 1, redisMs = 1, lullMs = 0 } of stretches) {
    for (let job = 0; job < jobs; job++) {
      pace.onBusy();
      vi.advanceTimersByTime(jobMs);
      pace.onSettled(false);
      redis.isSettling = true;
      vi.advanceTimersByTime(redisMs);
      pace.onAnswer();
      redis.isSettling = false;
      vi.advanceTimersByTime(lullMs);
    }
  }
  return pace.window;
}

test.each([
  ["20 ms of work", [{ jobMs: 2 }], 10],
  ["the same when Redis is slow", [{ jobMs: 2, redisMs: 300 }], 10],
  ["no more than has been settled in a row", [{ jobs: 40, jobMs: 0 }], 40],
  ["smaller once jobs take longer", [{}, { jobMs: 8, jobs: 20 }], 2],
  ["shut after only a few jobs", [{ jobs: 31 }], 0],
  ["shut after one long job", [{}, { jobs: 1, jobMs: 60 }, { jobs: 20 }], 0],
  ["shut while jobs are rare", [{ lullMs: 60 }], 0],
])("the window is %s", (_, stretches, expected) => {
  expect(windowAfter(...stretches)).toBe(expected);
});
