import { describeResource } from "@warrenmq/base";
import { type Delivery, Subscription } from "@warrenmq/worker-sdk/subscription";
import { untilAborted } from "../task.js";
import type { OpenQueue } from "../worker.js";
import { BridgeBatcher, type BridgeContext } from "./batcher.js";
import { jobOf } from "./translate.js";

const BATCH_BYTES = 4 * 1024 * 1024;
/** How long BullMQ remembers an id that the bridge has not told it to forget. */
const REMEMBER_MS = 600_000;
/** Far more than the prefetch, so the acks of any before these have long been stored. */
const REMEMBERED_IDS = 10_000;

/** Acks a message only once its job is added. The job's id names the message, so BullMQ drops a repeat. */
export async function feedBullMq(context: BridgeContext, open: OpenQueue): Promise<void> {
  const { client, queue, writeReplicated } = open;
  const { broker, bridge, attempt, onMoved } = context;
  const source = bridge.queue as string;
  const batcher = new BridgeBatcher<Delivery>(context);
  const remembered: string[] = [];
  let heldBytes = 0;
  // A queue that BullMQ cannot write to must not take messages from Warren's own consumers.
  await queue.getWaitingCount();
  const opening = Subscription.open(broker.vhost(bridge.vhost), {
    queue: source,
    connection: bridge.id,
    prefetch: batcher.capacity,
    labels: { channel: "BullMQ bridge", consumerTag: bridge.name },
    sink: {
      deliver(delivery) {
        batcher.add(delivery);
        heldBytes += delivery.bodySize;
        return heldBytes < BATCH_BYTES;
      },
      ended({ reason }) {
        const what = reason === "deleted" ? "was deleted" : "took its messages back after the consumer timeout";
        attempt.fail(new Error(`${describeResource("queue", source, bridge.vhost)} ${what}`));
      },
    },
  });
  const subscription = await untilAborted(opening, attempt.signal).catch((error: unknown) => {
    opening.then((late) => late.close()).catch(() => undefined);
    throw error;
  });

  const toJob = (delivery: Delivery) => {
    try {
      const jobId = `warren-${subscription.queue.id}-${delivery.ref}`.replaceAll(":", "-");
      // The id alone stops a repeat only until its job is removed.
      const deduplication = { id: jobId, ttl: REMEMBER_MS };
      const opts = { removeOnComplete: true, ...bridge.job_options, jobId, deduplication };
      return subscription.holds(delivery) ? { ...jobOf(delivery), opts } : [];
    } catch (error) {
      subscription.settle(delivery, { verdict: "bury", error: (error as Error).message });
      return [];
    }
  };

  attempt.succeed();
  subscription.resume();
  const left = await batcher.run({
    countWaiting: () => queue.getJobCountByTypes("waiting", "prioritized"),
    async carry(batch) {
      const jobs = batch.flatMap(toJob);
      const add = async (): Promise<unknown> => jobs.length > 0 && queue.addBulk(jobs);
      await untilAborted(writeReplicated(queue.toKey("warren-barrier"), add), attempt.signal);
      for (const delivery of batch) {
        subscription.ack(delivery);
        heldBytes -= delivery.bodySize;
      }
      onMoved(jobs.length);
      subscription.resume();
      remembered.push(...jobs.map(({ opts }) => queue.toKey(`de:${opts.jobId}`)));
      if (remembered.length > REMEMBERED_IDS) await client.del(remembered.splice(0, jobs.length));
    },
  });
  // The trouble is not the messages', so they spend no attempt.
  const cancelling = subscription.cancel();
  for (const delivery of left) subscription.settle(delivery, { verdict: "restore" });
  await untilAborted(Promise.all([cancelling, subscription.close()]), attempt.signal);
}
