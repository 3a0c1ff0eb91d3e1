// Each schedule has a BullMQ job scheduler, each tick is a job, and whichever server takes the job publishes.
import { setTimeout as sleep } from "node:timers/promises";
import { nextCronTick } from "@warrenmq/admin/cron";
import { messageOf, type Named, nextTick, PREFIX, Registry, type Schedule, TICKS } from "@warrenmq/admin/schedules";
import { hasCode, type Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { type Job, type RepeatOptions, WaitingError } from "bullmq";
import { type Attempt, pause, untilAborted } from "../task.js";
import { MOST_JOBS_IN_HAND, type OpenQueue, withQueue, work } from "../worker.js";

/** A failover can take a scheduler's latest writes with it. */
const REPAIR_EVERY_MS = 30_000;
const TURN_KEY = `${PREFIX}:turn`;
const TURN_MS = 5000;
const TURN_RETRY_MS = 50;
const CHANGES_PER_TURN = 200;

export function runSchedules(broker: Broker, logger: Logger, attempt: Attempt): Promise<void> {
  const registry = new Registry<Schedule>(broker, "schedule");
  const repeatStrategy = (now: number, { pattern = "", tz = "UTC" }: RepeatOptions) => nextCronTick(pattern, tz, now);
  const address = { name: TICKS, prefix: PREFIX, settings: { repeatStrategy }, streams: { events: { maxLen: 100 } } };
  return withQueue(broker, address, attempt, async (open) => {
    const publishing = work(open, MOST_JOBS_IN_HAND, attempt, async (job, token) => {
      try {
        await untilAborted(publishTick(broker, registry, job, logger), attempt.signal);
      } catch (error) {
        attempt.fail(error);
        // Any other error would fail the tick. One that cannot be put back returns when its lock ends.
        await job.moveToWait(token).catch(attempt.fail);
        throw new WaitingError();
      }
    });
    await followDefinitions(broker, registry, open, attempt).catch(attempt.fail);
    await publishing;
  });
}

async function publishTick(
  broker: Broker,
  registry: Registry<Schedule>,
  job: Job<Named>,
  logger: Logger,
): Promise<void> {
  await broker.system.refresh();
  const schedule = registry.get(job.data);
  if (!schedule || schedule.id !== job.repeatJobKey) return;
  // The id ends with the tick's time, however late the job runs.
  const tickMs = Number(job.id?.split(":").at(-1));
  const outcome = await broker
    .vhost(schedule.vhost)
    .publisher({ waitsForRoom: true })
    // Redis remembers the token for ten minutes, so a server that takes over a tick does not store it again.
    .send(messageOf(schedule, tickMs), { once: `${schedule.id}-${tickMs}` })
    .catch((error: Error) =>
      hasCode(error, "not_found") || hasCode(error, "access_refused") ? error.message : Promise.reject(error),
    );
  if (outcome === "stored") return;
  logger.warn({ vhost: schedule.vhost, schedule: schedule.name, outcome }, "A scheduled message was not stored");
}

async function followDefinitions(
  broker: Broker,
  registry: Registry<Schedule>,
  open: OpenQueue,
  attempt: Attempt,
): Promise<void> {
  let news = new AbortController();
  const wake = (): void => news.abort();
  const stopListening = registry.onChange(wake);
  attempt.signal.addEventListener("abort", wake);
  try {
    while (!attempt.signal.aborted) {
      news = new AbortController();
      const isDone = await untilAborted(reconcile(broker, registry, open), attempt.signal);
      attempt.succeed();
      await pause(isDone ? REPAIR_EVERY_MS : TURN_RETRY_MS, news.signal);
    }
  } finally {
    stopListening();
  }
  // The task is stopped when the last schedule is cleared, and that one's scheduler must go too.
  while (registry.all.length === 0 && !(await untilAborted(reconcile(broker, registry, open), attempt.signal))) {
    await sleep(TURN_RETRY_MS);
  }
}

/**
 * Adds the schedulers that are missing and removes those of no schedule; false if there may be more to do. Servers take
 * turns, because adding a scheduler that exists replaces its pending tick, which can skip or repeat one that is due.
 */
async function reconcile(broker: Broker, registry: Registry<Schedule>, { client, queue }: OpenQueue): Promise<boolean> {
  const turnEndsAt = performance.now() + TURN_MS / 2;
  if (!(await client.set(TURN_KEY, "", "PX", TURN_MS, "NX"))) return false;
  const existing = new Set(await client.zrange(queue.toKey("repeat"), "0", "-1"));
  await broker.system.refresh();
  const schedules = registry.all;
  const wanted = new Set(schedules.map(({ id }) => id));
  const missing = schedules.filter(({ id }) => !existing.has(id));
  const spare = [...existing].filter((id) => !wanted.has(id));
  if (performance.now() > turnEndsAt) return false;
  await Promise.all([
    ...spare.slice(0, CHANGES_PER_TURN).map((id) => queue.removeJobScheduler(id)),
    ...missing.slice(0, CHANGES_PER_TURN).map(async ({ id, vhost, name, timing, since }) => {
      const repeat =
        "cron" in timing
          ? { pattern: timing.cron, tz: timing.time_zone }
          : { every: timing.every_ms, startDate: await nextTick(timing, since) };
      const opts = { removeOnComplete: true, removeOnFail: true };
      await queue.upsertJobScheduler(id, repeat, { name: "tick", data: { vhost, name }, opts });
    }),
  ]);
  if (performance.now() < turnEndsAt) await client.del(TURN_KEY);
  return Math.max(missing.length, spare.length) <= CHANGES_PER_TURN;
}
