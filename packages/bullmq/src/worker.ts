import type { Broker } from "@warrenmq/core";
import { type IoredisClient, openIoredis } from "@warrenmq/redis/ioredis";
import type { Processor, Queue, QueueOptions } from "bullmq";
import { type Attempt, aborted, pause, untilAborted } from "./task.js";
import { type JobWithJson, VerbatimQueue, VerbatimWorker } from "./verbatim.js";

/** A dead server's jobs are taken over once their locks have run out, at the next check but one. */
const LOCK_MS = 10_000;
const STALLED_CHECK_MS = 1000;
/** An idle worker asks for a job at least every 10 s. */
const LONGEST_SILENCE_MS = 12_000;
const CLOSE_PATIENCE_MS = 3000;
/** A worker fetches this many one by one before it starts any or renews a lock, and that must fit within the lock. */
export const MOST_JOBS_IN_HAND = 32;

interface QueueAddress extends Omit<QueueOptions, "connection"> {
  /** Default: the broker's own. */
  readonly redis?: string | undefined;
  readonly name: string;
}

/** A BullMQ queue on a connection that ends with the attempt. */
export interface OpenQueue extends IoredisClient {
  readonly queue: Queue;
}

export async function withQueue(
  broker: Broker,
  { redis, name, ...options }: QueueAddress,
  attempt: Attempt,
  use: (open: OpenQueue) => Promise<void>,
): Promise<void> {
  const { client, writeReplicated } = await openIoredis(broker.redis, redis, attempt.signal);
  client.once("end", () => attempt.fail(new Error("the connection to BullMQ's Redis was lost")));
  const done = new AbortController();
  // Cutting the connection ends any call that a silent Redis would hold up.
  void aborted(attempt.signal)
    .then(() => pause(CLOSE_PATIENCE_MS, done.signal))
    .then(() => client.disconnect());
  const queue = new VerbatimQueue(name, { ...options, connection: client }).on("error", attempt.fail);
  await use({ client, writeReplicated, queue }).catch(attempt.fail);
  await queue.close().catch(attempt.fail);
  done.abort();
  client.disconnect();
}

/** A job whose lock has lapsed simply comes again. Starting over for that would strand the other jobs in hand. */
export function onJobError(attempt: Attempt): (error: Error & { code?: unknown }) => void {
  return (error) => {
    // BullMQ numbers its refusals about a job, where the errors of a connection have names.
    if (typeof error.code === "number" || error.message.startsWith("could not renew lock")) attempt.report(error);
    else attempt.fail(error);
  };
}

/** Processes jobs until the attempt ends, and then finishes those in hand. */
export async function work(
  { client, queue }: OpenQueue,
  concurrency: number,
  attempt: Attempt,
  processor: (job: JobWithJson, token?: string) => Promise<void>,
): Promise<void> {
  let inHand = 0;
  const counted = (job: JobWithJson, token?: string): Promise<void> => {
    inHand++;
    return processor(job, token).finally(() => {
      inHand--;
      worker.answeredAt = performance.now();
    });
  };
  const worker = new VerbatimWorker(queue.name, counted as Processor, {
    connection: client,
    prefix: queue.opts.prefix,
    settings: queue.opts.settings,
    concurrency,
    lockDuration: LOCK_MS,
    lockRenewTime: LOCK_MS / 4,
    stalledInterval: STALLED_CHECK_MS,
    // A server's death is not the job's fault.
    maxStalledCount: Number.MAX_SAFE_INTEGER,
    runRetryDelay: 100,
  });
  worker.on("error", onJobError(attempt));
  // A worker keeps the errors of its connections to itself, and can go on retrying one that will never open again.
  const watchdog = setInterval(() => {
    const isResting = inHand > 0 || (worker as unknown as { limitUntil: number }).limitUntil > Date.now();
    if (isResting) worker.answeredAt = performance.now();
    if (performance.now() - worker.answeredAt > LONGEST_SILENCE_MS)
      attempt.fail(new Error("its BullMQ worker has stopped getting answers from Redis"));
  }, STALLED_CHECK_MS);
  await aborted(attempt.signal);
  clearInterval(watchdog);
  // Closing waits for the worker's own connection, which may never have opened.
  await untilAborted(worker.close(), attempt.signal, 2 * CLOSE_PATIENCE_MS);
}
