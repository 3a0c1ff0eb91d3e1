// Holds an operator's commands to what they said they did.
import { type Flow, queuesOf } from "../flows.js";
import { type Breach, CLOCK_SLACK_MS, type Evidence, type Message } from "./evidence.js";
import type { Entry } from "./journal.js";

/** How many messages the commands say that they took from the flow's queue with this index. */
export function removedFrom(entries: readonly Entry[], queue: number): number {
  return entries.reduce((sum, { event, stop, sequence }) => {
    if (stop !== queue) return sum;
    return sum + (event === "removed" ? sequence : Number(event === "cancelled"));
  }, 0);
}

/** Whatever has left an operated queue without an ack was taken by a command, which must have counted it. */
export function* miscounts(flow: Flow, entries: readonly Entry[], queues: Evidence["queues"]): Generator<string> {
  for (const [index, { queue, isOperated }] of queuesOf(flow).entries()) {
    const figures = queues.get(queue);
    if (!isOperated || !figures) continue;
    const [told, gone] = [removedFrom(entries, index), figures.enqueued - figures.acked - figures.left];
    if (told !== gone) yield `commands said that they took ${told} from ${queue}, which gave up ${gone}`;
  }
}

/** Deliveries of messages that were stored before a purge began, and not due before it ended. */
export function* purgeSurvivors(
  flow: Flow,
  entries: readonly Entry[],
  messages: readonly Message[],
): Generator<Breach> {
  for (const [index, { event, at: from }] of entries.entries()) {
    const end = entries[index + 1];
    if (event !== "purging" || end?.event !== "removed") continue;
    const sentAfter = end.at - (flow.notBeforeMs ?? 0) + CLOCK_SLACK_MS;
    for (const { sent, outcome, outcomeAt, deliveries } of messages) {
      const [entry] = deliveries;
      if (entry && outcome === "confirmed" && outcomeAt < from && sent.at > sentAfter) {
        yield { entry, from, detail: "was delivered, though purged" };
      }
    }
  }
}
