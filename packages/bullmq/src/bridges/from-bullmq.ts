import { DelayedError, type Job, WaitingError } from "bullmq";
import { checkExchange } from "../registry.js";
import { pause, untilAborted } from "../task.js";
import { MOST_JOBS_IN_HAND, type OpenQueue, onJobError, work } from "../worker.js";
import { type BridgeContext, Conveyor } from "./conveyor.js";
import { messageOf } from "./translate.js";

/** A job that Warren will not take stays in BullMQ, and is offered again after this. */
const OFFER_AGAIN_MS = 5000;
/** Keeps a backlog that Warren will not take from being churned through at full speed. */
const REFUSAL_PAUSE_MS = 500;

const REFUSALS = { unroutable: "no queue takes the message", rejected: "a full queue refuses the message" };

type Fate = "stored" | "refused" | "unsent";

/** Completes a job only once Warren has confirmed its message. No failure here spends one of the job's attempts. */
export async function drainBullMq(context: BridgeContext, open: OpenQueue): Promise<void> {
  const { broker, bridge, attempt, onMoved } = context;
  const vhost = broker.vhost(bridge.vhost);
  const publisher = vhost.publisher({ waitsForRoom: true });
  const conveyor = new Conveyor<{ job: Job; decide(fate: Fate): void }>(context);
  const countWaiting = async (): Promise<number> => {
    const { definition } = await vhost.queues.locate(bridge.queue as string);
    return (await vhost.contents.statistics(definition))?.ready ?? 0;
  };
  const publish = async (job: Job): Promise<Fate> => {
    try {
      const outcome = await publisher.send(messageOf(job, bridge));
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

  const taking = work(open, Math.min(conveyor.capacity, MOST_JOBS_IN_HAND), attempt, async (job, token) => {
    const fate = attempt.signal.aborted ? "unsent" : await new Promise<Fate>((decide) => conveyor.add({ job, decide }));
    if (fate === "stored") return;
    if (fate === "refused") await pause(REFUSAL_PAUSE_MS, attempt.signal);
    // Any other error from a processor would fail the job. One that cannot be put back returns when its lock ends.
    if (fate === "unsent") {
      await job.moveToWait(token).catch(onJobError(attempt));
      throw new WaitingError();
    }
    await job.moveToDelayed(Date.now() + OFFER_AGAIN_MS, token).catch(onJobError(attempt));
    throw new DelayedError();
  });
  const left = await conveyor.run({
    countWaiting: () => untilAborted(countWaiting(), attempt.signal),
    async carry(batch) {
      const publishing = batch.map(async ({ job, decide }) => decide(await publish(job)));
      await untilAborted(Promise.all(publishing), attempt.signal);
    },
  });
  publisher.abort();
  // Each goes back to the head of the queue, so the last goes first.
  for (const { decide } of left.toReversed()) decide("unsent");
  await taking;
}
