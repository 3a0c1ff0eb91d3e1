import { FLOWS, type Stop, WORK_QUEUES } from "../flows.js";
import { decodeBody } from "../ledger/body.js";
import type { Client, Handler, Verdict } from "./client.js";
import type { Stage } from "./stage.js";

const PREFETCH = 200;
const FAILED_ONE_IN = 5;

export async function consume(stage: Stage, client: Client, isWanted: (stop: Stop) => boolean): Promise<void> {
  const starts = FLOWS.flatMap(({ stops }, flow) =>
    stops.map(
      (stop, index) => isWanted(stop) && client.consume(stop.queue, PREFETCH, handlerFor(stage, flow, stop, index)),
    ),
  );
  await Promise.all(starts);
}

function handlerFor({ journal, progress, random }: Stage, flow: number, stop: Stop, index: number): Handler {
  const workQueue = WORK_QUEUES.indexOf(stop.queue);
  return async (body, redelivered) => {
    let verdict: Verdict = stop.handling === "reject" ? "rejected" : "acked";
    if (stop.handling === "flaky" && random.between(1, FAILED_ONE_IN) === 1) verdict = "failed";
    const stamp = decodeBody(flow, body);
    if (stamp?.flow === flow) journal.add(verdict, stamp, index, redelivered);
    else journal.add("garbled", stamp ?? { flow, publisher: 0, sequence: 0 });
    progress.delivered++;
    if (stamp && workQueue >= 0) {
      progress.newestSentAt[workQueue] = Math.max(progress.newestSentAt[workQueue] ?? 0, stamp.sentAt);
    }
    await journal.flushed();
    return verdict;
  };
}
