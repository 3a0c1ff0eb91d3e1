import { checkExchange } from "@warrenmq/admin/schedules";
import { DelayedError, WaitingError } from "bullmq";
import { pause, untilAborted } from "../task.js";
import type { JobWithJson } from "../verbatim.js";
import { MOST_JOBS_IN_HAND, type OpenQueue, onJobError, work } from "../worker.js";
import { BridgeBatcher, type BridgeContext } from "./batcher.js";
import { identityOf, messageOf } from "./translate.js";

/** A job that Warren will not take stays in BullMQ, and is offered again after this. */
const OFFER_AGAIN_MS = 5000;
/** Keeps a backlog that Warren will not take from being churned through at full speed. */
const REFUSAL_PAUSE_MS = 500;
/** Past this many, a job is removed as it completes. BullMQ's own limit would remove other workers' jobs too. */
const MOST_COMPLETED_KEPT = 1000;

const REFUSALS = { unroutable: "no queue takes the message", rejected: "a full queue refuses the message" };

type Handover = "stored" | "refused" | "unsent";

/** Whoever takes a repeatable job must add its next run, which BullMQ 6 can do only for a job scheduler's. */
async function checkRepeat({ repeatJobKey, hasScheduler, name }: JobWithJson, open: OpenQueue): Promise<void> {
  if (repeatJobKey && !hasScheduler && (await open.client.zscore(open.queue.toKey("repeat"), repeatJobKey))) {
    throw new Error(`the repeatable job '${name}' is left to BullMQ's own workers: replace it with a schedule`);
  }
}

/** Completes a job only once Warren has confirmed its message. No failure here spends one of the job's attempts. */
export async function drainBullMq(context: BridgeContext, open: OpenQueue): Promise<void> {
  const { broker, bridge, attempt, onMoved } = context;
  const vhost = broker.vhost(bridge.vhost);
  const publisher = vhost.publisher({ waitsForRoom: true });
  const batcher = new BridgeBatcher<{ job: JobWithJson; decide(handover: Handover): void }>(context);
  const countWaiting = async (): Promise<number> => {
    const { definition } = await vhost.queues.locate(bridge.queue as string);
    return (await vhost.contents.statistics(definition))?.ready ?? 0;
  };
  const publish = async (job: JobWithJson): Promise<Handover> => {
    try {
      if (job.repeatJobKey) await checkRepeat(job, open);
      const outcome = await publisher.send(messageOf(job, bridge), { once: identityOf(job) });
      if (outcome !== "stored") throw new Error(REFUSALS[outcome]);
      attempt.succeed();
      onMoved(1);
      return outcome;
    } catch (error) {
      attempt.report(error);
      return "refused";
    }
  };

  // Without a place for them to go, the jobs are better left alone.
  const checking = bridge.exchange === undefined ? countWaiting() : checkExchange(vhost, bridge.exchange);
  await untilAborted<unknown>(checking, attempt.signal);
  attempt.succeed();

  const taking = work(open, Math.min(batcher.capacity, MOST_JOBS_IN_HAND), attempt, async (job, token) => {
    const handover = attempt.signal.aborted
      ? "unsent"
      : await new Promise<Handover>((decide) => batcher.add({ job, decide }));
    if (handover === "stored") return;
    if (handover === "refused") await pause(REFUSAL_PAUSE_MS, attempt.signal);
    // Any other error from a processor would fail the job. One that cannot be put back returns when its lock ends.
    if (handover === "unsent") {
      await job.moveToWait(token).catch(onJobError(attempt));
      throw new WaitingError();
    }
    await job.moveToDelayed(Date.now() + OFFER_AGAIN_MS, token).catch(onJobError(attempt));
    throw new DelayedError();
  });
  const left = await batcher.run({
    countWaiting: () => untilAborted(countWaiting(), attempt.signal),
    async carry(batch) {
      const isFull = (await open.queue.getCompletedCount()) >= MOST_COMPLETED_KEPT;
      for (const { job } of batch) job.opts.removeOnComplete ??= isFull;
      const publishing = batch.map(async ({ job, decide }) => decide(await publish(job)));
      await untilAborted(Promise.all(publishing), attempt.signal);
    },
  });
  publisher.abort();
  // Each goes back to the head of the queue, so the last goes first.
  for (const { decide } of left.toReversed()) decide("unsent");
  await taking;
}
