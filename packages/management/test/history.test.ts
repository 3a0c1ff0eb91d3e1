import { afterEach, expect, test, vi } from "vitest";
import { measureQueues } from "../dist/statistics/figures.js";
import { QueueHistory } from "../dist/statistics/queue-history.js";

afterEach(() => vi.useRealTimers());

const queue = (name: string, publish: number) => ({
  vhost: "/",
  name,
  ...{ messages: publish, messages_ready: publish, messages_unacknowledged: 0, messages_delayed: 0 },
  message_stats: { publish, deliver_get: 0, ack: 0, redeliver: 0, dead_letter: 0, deduplicate: 0 },
});

function watch(queuesAt: (seconds: number) => object[]) {
  vi.useFakeTimers({ now: 0, toFake: ["setTimeout", "Date"] });
  // Work that outlasted its turn would wait for the real event loop.
  vi.spyOn(performance, "now").mockReturnValue(0);
  const admin = {
    topology: { queues: async () => queuesAt(Date.now() / 1000) },
    vhosts: { list: async () => [{ name: "/" }] },
  };
  const history = new QueueHistory(admin as never, console);
  history.start();
  return history;
}

test("a steady flow has the same rate between samples as on one", async () => {
  const history = watch((seconds) => [queue("q", 1000 + seconds * 40)]);
  for (const stepMs of [500, 9500, 700]) {
    await vi.advanceTimersByTimeAsync(stepMs);
    const [row] = await history.read();
    expect(measureQueues([history.ofQueue(row)], {}).flow.publish_details.rate).toBe(40);
  }
});

test("a vhost's totals start at zero, and keep what deleted queues carried", async () => {
  const history = watch((seconds) => (seconds < 5 ? [queue("old", 100 + seconds)] : [queue("new", 3)]));
  await vi.advanceTimersByTimeAsync(8000);
  const { flow, backlog } = measureQueues(history.ofVhosts(["/"]), { msg_rates_age: 60, msg_rates_incr: 2 });
  expect(flow.publish_details.samples?.map(({ sample }) => sample)).toEqual([7, 7, 4, 2, 0]);
  expect(backlog.messages).toBe(3);
});

test("a burst leaves the rate, and history keeps five minutes", async () => {
  const history = watch((seconds) => [queue("q", seconds < 1 ? 0 : 500)]);
  await vi.advanceTimersByTimeAsync(400_000);
  const { publish_details } = measureQueues(history.ofVhosts(["/"]), {
    msg_rates_age: 86_400,
    msg_rates_incr: 100,
  }).flow;
  expect(publish_details.rate).toBe(0);
  expect(publish_details.samples?.map(({ timestamp }) => timestamp)).toEqual([400_000, 300_000, 200_000, 100_000]);
});
