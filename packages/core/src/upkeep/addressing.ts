import { hasCode } from "@warrenmq/base";
import { EncodedMessage } from "../message/encoded-message.js";
import type { StoredMessage } from "../message/envelope.js";
import type { DeathReason, QueueDefinition } from "../model/definitions.js";
import type { Subject, TransferFacts } from "../queues/admin-operations.js";
import { forgetDeaths, lastDeath, recordDeath } from "../rules/death.js";
import type { Vhost } from "../vhost/vhost.js";

interface DeathFacts {
  readonly reason: DeathReason;
  readonly exchange?: string;
  readonly routingKey?: string;
  /** The message must not be dropped. */
  readonly keep?: true;
  readonly error?: string;
  readonly attempts?: number;
}

/** A message in an outbox, with what lua/lib/outbox.lua recorded of it. */
export interface OutboxEntry {
  readonly id: string;
  readonly source: Required<Subject>;
  readonly facts: DeathFacts | TransferFacts;
  readonly message: StoredMessage;
}

export interface Consignment {
  readonly parcel: EncodedMessage;
  readonly queues: readonly QueueDefinition[];
  /** It may not be refused or dropped. */
  readonly mustKeep: boolean;
}

const FALLBACK_SUFFIX = ".dead";

/** Where messages that must be kept go when the queue has no dead-letter route. */
export function fallbackQueueOf(queue: string): string {
  const { read } = new TextEncoder().encodeInto(queue, new Uint8Array(255 - FALLBACK_SUFFIX.length));
  return queue.slice(0, read).replace(/^amq\./, "amq-") + FALLBACK_SUFFIX;
}

function find({ definitions }: Vhost, names: readonly (string | undefined)[]): QueueDefinition[] {
  return names.flatMap((name) => (name !== undefined && definitions.queues.get(name)) || []);
}

function addressMove(vhost: Vhost, { source, message }: OutboxEntry, facts: TransferFacts): Consignment {
  // A publisher could write an x-death header that names a queue which it may not write to.
  const death = facts.replay && message.hasDied ? lastDeath(message.properties) : undefined;
  const [target] = find(vhost, [death ? death.queue : facts.queue]);
  if (!target)
    return { parcel: new EncodedMessage(message, message), queues: find(vhost, [source.name]), mustKeep: true };
  // A replayed letter gets back the exchange and key that dead-lettering replaced, since consumers go by them.
  const { exchange = message.exchange, routingKey = message.routingKey } = death ?? {};
  const parcel = new EncodedMessage(
    { exchange, routingKey, properties: message.properties, body: message.body },
    message,
  );
  return { parcel, queues: [target], mustKeep: true };
}

function addressDeadLetter(vhost: Vhost, { id, source, message }: OutboxEntry, facts: DeathFacts): Consignment {
  const { exchange, routingKey, body } = message;
  const properties = message.hasDied ? message.properties : forgetDeaths(message.properties);
  const { reason, error, attempts } = facts;
  const death = { queue: source.name, reason, timeMs: Number.parseInt(id, 10), error, attempts };
  const letter = recordDeath({ exchange, routingKey, properties }, { ...death, routingKeyOverride: facts.routingKey });
  const parcel = new EncodedMessage(
    {
      exchange: facts.exchange ?? exchange,
      routingKey: facts.routingKey ?? routingKey,
      properties: letter.properties,
      body,
    },
    { hasDied: true, bcc: facts.routingKey === undefined ? message.bcc : undefined },
  );
  const names =
    facts.exchange === undefined ? [] : vhost.definitions.router.route(facts.exchange, parcel.routingKey, parcel);
  const queues = find(vhost, names).filter(({ name }) => !letter.closesCycle(name));
  return { parcel, queues, mustKeep: facts.keep === true };
}

/** Works out what an outbox entry becomes, and where it goes, from definitions that are up to date. */
export function address(vhost: Vhost, entry: OutboxEntry): Consignment {
  const { facts } = entry;
  const consignment =
    facts.reason === "moved" ? addressMove(vhost, entry, facts) : addressDeadLetter(vhost, entry, facts);
  if (consignment.queues.length > 0 || !consignment.mustKeep) return consignment;
  return { ...consignment, queues: find(vhost, [fallbackQueueOf(entry.source.name)]) };
}

/** Says whether there is now a fallback queue: there is none to be had in a deleted vhost. */
export async function declareFallback(vhost: Vhost, source: string): Promise<boolean> {
  try {
    await vhost.queues.declare({ name: fallbackQueueOf(source) }, undefined, { pastLimit: true });
  } catch (error) {
    if (hasCode(error, "not_found")) return false;
    // Declared meanwhile by its owner, with other settings.
    if (!hasCode(error, "precondition_failed") && !hasCode(error, "resource_locked")) throw error;
  }
  return true;
}
