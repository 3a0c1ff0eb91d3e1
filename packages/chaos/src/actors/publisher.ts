import { setTimeout as sleep } from "node:timers/promises";
import { FLOWS, type Flow, flowNumber, REBOUND_QUEUE, TOPIC_EXCHANGE } from "../flows.js";
import { encodeBody } from "../ledger/body.js";
import { type MessageId, now } from "../ledger/journal.js";
import type { Client, Publication } from "./client.js";
import type { Stage } from "./stage.js";

const MAX_UNCONFIRMED = 2000;
const BEAT_MS = 50;
const BURST = { size: 25, pauseMs: 1000 };

function publicationOf(id: MessageId, bodyBytes?: number): Publication {
  const flow = FLOWS[id.flow] as Flow;
  return {
    ...(flow.route ?? { exchange: "", routingKey: (flow.via?.[0] ?? flow.stops[0])?.queue ?? "" }),
    body: encodeBody({ ...id, sentAt: now() }, bodyBytes),
    headers: flow.headers?.(id.publisher, id.sequence),
    priority: flow.priorities && id.sequence % flow.priorities,
    messageId: flow.isSentTwice ? `${id.publisher}/${id.sequence}` : undefined,
  };
}

async function send(
  { journal, progress }: Stage,
  client: Client,
  id: MessageId,
  publication: Publication,
): Promise<void> {
  const outcome = await client.publish(publication);
  journal.add(outcome, id);
  if (outcome !== "confirmed") return;
  progress.confirmed++;
  if (FLOWS[id.flow]?.isSentTwice) await client.publish(publication);
}

/** Publishes the mix of flows at a steady rate, and never publishes a message again after an error. */
export async function publish(stage: Stage, client: Client): Promise<void> {
  const { assignment, journal } = stage;
  const runs = FLOWS.flatMap(({ share, isBursty }, number) => {
    const turns = Array<number>(share).fill(number);
    return isBursty ? [turns] : turns.map((turn) => [turn]);
  });
  const mix = stage.random.shuffle(runs).flat();
  const sequences = FLOWS.map(() => 0);
  let turn = 0;
  let unconfirmed = 0;
  let owed = 0;
  for (let before = now(); !stage.isStopping; await sleep(BEAT_MS)) {
    owed = Math.min(owed + ((now() - before) * (assignment.rate ?? 0)) / 1000, MAX_UNCONFIRMED - unconfirmed);
    before = now();
    const ids: MessageId[] = [];
    for (; owed >= 1; owed--) {
      const flow = mix[turn++ % mix.length] as number;
      const id = { flow, publisher: assignment.id, sequence: (sequences[flow] as number)++ };
      journal.add("sent", id);
      ids.push(id);
    }
    journal.flush();
    unconfirmed += ids.length;
    for (const id of ids)
      void send(stage, client, id, publicationOf(id, assignment.bodyBytes)).then(() => unconfirmed--);
  }
  while (unconfirmed > 0) await sleep(BEAT_MS);
}

/** Bursts that the rate limit must spread over half a second, which shows even when deliveries are seen late. */
export async function sendBursts(stage: Stage, client: Client): Promise<void> {
  const { assignment, journal } = stage;
  const flow = flowNumber("throttled");
  for (let sequence = 0; !stage.isStopping; await sleep(BURST.pauseMs)) {
    const ids = Array.from({ length: BURST.size }, () => ({ flow, publisher: assignment.id, sequence: sequence++ }));
    for (const id of ids) journal.add("sent", id);
    journal.flush();
    await Promise.all(ids.map((id) => send(stage, client, id, publicationOf(id))));
  }
}

/** Binds and unbinds in one process and publishes through another, which must see each change at once. */
export async function rebind(stage: Stage, binder: Client, publisher: Client): Promise<void> {
  const { assignment, journal } = stage;
  const route = { exchange: TOPIC_EXCHANGE, routingKey: `rebound.${assignment.id}` };
  for (let sequence = 0; !stage.isStopping; sequence++) {
    for (const [change, flow] of [
      ["bind", "bound"],
      ["unbind", "unbound"],
    ] as const) {
      await binder[change](REBOUND_QUEUE, route.exchange, route.routingKey);
      const id = { flow: flowNumber(flow), publisher: assignment.id, sequence };
      journal.add("sent", id);
      journal.flush();
      await send(stage, publisher, id, { ...publicationOf(id), ...route });
      await sleep(BEAT_MS);
    }
  }
}
