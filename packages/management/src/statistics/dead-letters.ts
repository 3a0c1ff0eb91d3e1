// Which queue's dead letters lead to which, worked out from the definitions alone.
import type { QueueRow } from "@warrenmq/admin";
import { forEachInTurns } from "@warrenmq/base";
import { type Broker, type Definitions, fallbackQueueOf } from "@warrenmq/core";

const BARE_MESSAGE = { extraKeys: [], properties: () => ({}) };

export interface DeadLetterRoutes {
  /** By the queue that messages die in. */
  readonly targets: ReadonlyMap<string, readonly string[]>;
  /** By the queue that they end up in. */
  readonly sources: ReadonlyMap<string, readonly string[]>;
}

async function findRoutes(definitions: Definitions): Promise<DeadLetterRoutes> {
  const boundKeys = new Map<string, string[]>();
  await forEachInTurns(definitions.eachBinding(), ({ destinationType, destination, routingKey }) => {
    if (destinationType === "queue") boundKeys.getOrInsert(destination, []).push(routingKey);
  });
  const [targets, sources] = [new Map<string, string[]>(), new Map<string, string[]>()];
  await forEachInTurns([...definitions.queues.values()], (queue) => {
    const { deadLetterExchange: exchange, deadLetterRoutingKey: key } = definitions.settingsOf(queue);
    // Without a key of its own, a dead letter keeps the one that brought it.
    const keys = key === undefined ? [queue.name, ...(boundKeys.get(queue.name) ?? [])] : [key];
    const routed =
      exchange === undefined ? [] : keys.flatMap((each) => definitions.router.route(exchange, each, BARE_MESSAGE));
    for (const target of new Set([...routed, fallbackQueueOf(queue.name)])) {
      if (target === queue.name || !definitions.queues.has(target)) continue;
      targets.getOrInsert(queue.name, []).push(target);
      sources.getOrInsert(target, []).push(queue.name);
    }
  });
  return { targets, sources };
}

const known = new WeakMap<Definitions, { counter: number; routes: Promise<DeadLetterRoutes> }>();

export function deadLetterRoutes(broker: Broker, vhost: string): Promise<DeadLetterRoutes> {
  const { definitions } = broker.vhost(vhost);
  const { counter } = definitions.catalog;
  const last = known.get(definitions);
  if (last?.counter === counter) return last.routes;
  const routes = findRoutes(definitions);
  known.set(definitions, { counter, routes });
  return routes;
}

/**
 * Gives a count of the dead letters that lie unattended in each of these queues. A queue that has consumers, retries or
 * a dead-letter exchange of its own has none: dead-lettering is also how RabbitMQ's users delay and retry work.
 */
export async function deadCounter(broker: Broker, queues: readonly QueueRow[]): Promise<(queue: QueueRow) => number> {
  const routes = new Map<string, DeadLetterRoutes>();
  for (const vhost of new Set(queues.map((queue) => queue.vhost)))
    routes.set(vhost, await deadLetterRoutes(broker, vhost));
  return ({ vhost, name, consumers, features, messages_ready }) => {
    const isAttended = consumers > 0 || "dead-letter-exchange" in features || "retry-max-attempts" in features;
    return !isAttended && routes.get(vhost)?.sources.has(name) ? messages_ready : 0;
  };
}
