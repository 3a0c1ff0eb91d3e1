import { describeResource } from "@warrenmq/base";
import { type Delivery, Subscription } from "@warrenmq/worker-sdk/subscription";
import { awaitReplicas, writeSafely } from "../connection.js";
import { untilAborted } from "../task.js";
import type { OpenQueue } from "../worker.js";
import { type BridgeContext, Conveyor } from "./conveyor.js";
import { jobOf } from "./translate.js";

const BATCH_BYTES = 4 * 1024 * 1024;

/** Acks a message only once its job is added. The job's id names the message, so BullMQ drops a repeat. */
export async function feedBullMq(context: BridgeContext, { client, queue }: OpenQueue): Promise<void> {
  const { broker, bridge, attempt, onMoved } = context;
  const source = bridge.queue as string;
  const conveyor = new Conveyor<Delivery>(context);
  let heldBytes = 0;
  // A queue that BullMQ cannot write to must not take messages from Warren's own consumers.
  await queue.getWaitingCount();
  const opening = Subscription.open(broker.vhost(bridge.vhost), {
    queue: source,
    connection: bridge.id,
    prefetch: conveyor.capacity,
    labels: { channel: "BullMQ bridge", consumerTag: bridge.name },
    sink: {
      deliver(delivery) {
        conveyor.add(delivery);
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
      return subscription.holds(delivery) ? { ...jobOf(delivery), opts: { ...bridge.job_options, jobId } } : [];
    } catch (error) {
      subscription.settle(delivery, { verdict: "bury", error: (error as Error).message });
      return [];
    }
  };

  attempt.succeed();
  subscription.resume();
  const left = await conveyor.run({
    countWaiting: () => queue.getJobCountByTypes("waiting", "prioritized"),
    async carry(batch) {
      const jobs = batch.flatMap(toJob);
      const key = queue.toKey("warren-barrier");
      const add = async (): Promise<unknown> => jobs.length > 0 && queue.addBulk(jobs);
      if (bridge.redis === undefined) await untilAborted(writeSafely(broker, client, key, add), attempt.signal);
      else await add().then(() => awaitReplicas(broker, client, key));
      for (const delivery of batch) {
        subscription.ack(delivery);
        heldBytes -= delivery.bodySize;
      }
      onMoved(jobs.length);
      subscription.resume();
    },
  });
  // The trouble is not the messages', so they spend no attempt.
  const cancelling = subscription.cancel();
  for (const delivery of left) subscription.settle(delivery, { verdict: "restore" });
  await untilAborted(Promise.all([cancelling, subscription.close()]), attempt.signal);
}
