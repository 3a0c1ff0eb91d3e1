import { setTimeout as sleep } from "node:timers/promises";
import { MOST_HELD_WITH_READ_AHEAD } from "@warrenmq/core";
import { FLOWS, type Stop, WORK_QUEUES } from "../flows.js";
import { decodeBody } from "../ledger/body.js";
import type { Client, Handler, Verdict } from "./client.js";
import type { Stage } from "./stage.js";

/** Small enough for quick consumers to read ahead. */
const PREFETCH = 20;
const FAILED_ONE_IN = 5;
/** Long enough for handlers to overlap, where a limit on that is checked. */
const HOLD_MS = 10;

export async function consume(stage: Stage, client: Client, isWanted: (stop: Stop) => boolean): Promise<void> {
  for (const [flow, { stops }] of FLOWS.entries()) {
    for (const [index, stop] of stops.entries()) {
      // One at a time, since an AMQP channel's prefetch applies to whichever consumer starts next.
      if (isWanted(stop)) await client.consume(stop.queue, prefetchFor(stop), handlerFor(stage, flow, stop, index));
    }
  }
}

/** What one consumer reads ahead and hands back reaches another unflagged and late, so order shows only without it. */
function prefetchFor({ isFifo, isArchive }: Stop): number {
  return isFifo || isArchive ? MOST_HELD_WITH_READ_AHEAD : PREFETCH;
}

function handlerFor({ journal, progress, random }: Stage, flow: number, stop: Stop, index: number): Handler {
  const workQueue = WORK_QUEUES.indexOf(stop.queue);
  return async (body, redelivered) => {
    let verdict: Verdict = stop.handling === "reject" ? "rejected" : "acked";
    if (stop.handling === "flaky" && random.between(1, FAILED_ONE_IN) === 1) verdict = "failed";
    if (stop.handling === "replayed" && random.between(1, FAILED_ONE_IN) === 1) verdict = "rejected";
    const stamp = decodeBody(flow, body);
    if (stamp && stop.arguments?.["x-max-concurrency"]) {
      journal.add("began", stamp, index);
      await sleep(HOLD_MS);
    }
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
