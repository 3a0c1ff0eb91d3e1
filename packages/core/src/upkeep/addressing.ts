import { hasCode } from "@warrenmq/base";
import { EncodedMessage } from "../message/encoded-message.js";
import type { StoredMessage } from "../message/envelope.js";
import type { DeathReason, QueueDefinition } from "../model/definitions.js";
import type { Subject, TransferFacts } from "../queues/admin-operations.js";
import { forgetDeaths, lastDeath, recordDeath } from "../rules/death.js";
import type { Vhost } from "../vhost/vhost.js";
import type { Vhosts } from "../vhost/vhosts.js";

interface DeathFacts {
  readonly reason: DeathReason;
  readonly exchange?: string;
  readonly routingKey?: string;
  /** The message must not be dropped. */
  readonly keep?: true;
  /** It waits until a queue takes it. */
  readonly waits?: true;
  readonly error?: string;
  readonly attempts?: number;
}

/** A message in an outbox, with what lua/features/outbox.lua recorded of it. */
export interface OutboxEntry {
  readonly id: string;
  readonly source: Required<Subject>;
  readonly facts: DeathFacts | TransferFacts;
  readonly message: StoredMessage;
  /** Its outbox is its queue's own, where waiting holds up no other queue's messages. */
  readonly mayWait: boolean;
}

/** What an outbox entry has become, and where it goes. */
export interface Letter {
  readonly entry: OutboxEntry;
  readonly message: EncodedMessage;
  readonly queues: readonly QueueDefinition[];
  /** See lua/functions/forward.lua. With "wait" it also waits for want of any queue. */
  readonly whenFull: "refuse" | "take" | "wait" | "move";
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

function addressMove(vhost: Vhost, entry: OutboxEntry, facts: TransferFacts): Letter {
  const { source, message, mayWait } = entry;
  const death = facts.replay && message.hasDied ? lastDeath(message.properties) : undefined;
  const [target] = find(vhost, [death ? death.queue : facts.queue]);
  if (!target) {
    return {
      entry,
      message: new EncodedMessage(message, message),
      queues: find(vhost, [source.name]),
      whenFull: "take",
    };
  }
  // A replayed letter gets back the exchange and key that dead-lettering replaced, since consumers go by them.
  const { exchange = message.exchange, routingKey = message.routingKey } = death ?? {};
  const moved = new EncodedMessage(
    { exchange, routingKey, properties: message.properties, body: message.body },
    message,
  );
  return { entry, message: moved, queues: [target], whenFull: mayWait && target.id !== source.queue ? "move" : "take" };
}

function addressDeadLetter(vhost: Vhost, entry: OutboxEntry, facts: DeathFacts): Letter {
  const { id, source, message } = entry;
  const { exchange, routingKey, body } = message;
  const properties = message.hasDied ? message.properties : forgetDeaths(message.properties);
  const { reason, error, attempts } = facts;
  const death = { queue: source.name, reason, timeMs: Number.parseInt(id, 10), error, attempts };
  const letter = recordDeath({ exchange, routingKey, properties }, { ...death, routingKeyOverride: facts.routingKey });
  const dead = new EncodedMessage(
    {
      exchange: facts.exchange ?? exchange,
      routingKey: facts.routingKey ?? routingKey,
      properties: letter.properties,
      body,
    },
    { hasDied: true, bcc: facts.routingKey === undefined ? message.bcc : undefined },
  );
  const names =
    facts.exchange === undefined ? [] : vhost.definitions.router.route(facts.exchange, dead.routingKey, dead);
  const queues = find(vhost, names).filter(({ name }) => !letter.closesCycle(name));
  // The dead letters of a queue that has been deleted wait no longer.
  const waits = facts.waits && vhost.definitions.queues.get(source.name)?.id === source.queue;
  const whenFull = facts.keep && !(waits && queues[0]) ? "take" : waits ? "wait" : "refuse";
  return { entry, message: dead, queues, whenFull };
}

function address(vhost: Vhost, entry: OutboxEntry): Letter {
  const { facts } = entry;
  const letter = facts.reason === "moved" ? addressMove(vhost, entry, facts) : addressDeadLetter(vhost, entry, facts);
  return lacksFallback(letter) ? { ...letter, queues: find(vhost, [fallbackQueueOf(entry.source.name)]) } : letter;
}

function lacksFallback({ queues, whenFull }: Letter): boolean {
  return queues.length === 0 && whenFull === "take";
}

/** Works out what each entry becomes, and where it goes, from definitions that are up to date. */
export async function addressAll(vhosts: Vhosts, entries: readonly OutboxEntry[]): Promise<Letter[]> {
  const letters = new Map<OutboxEntry, Letter>();
  for (const [name, own] of Map.groupBy(entries, ({ source }) => source.vhost)) {
    const vhost = vhosts.get(name);
    const route = (): Letter[] => own.map((entry) => address(vhost, entry));
    for (let letter of await vhost.definitions.routeAfresh(route, ({ queues }) => queues.length === 0)) {
      if (lacksFallback(letter)) letter = address(vhost, letter.entry);
      while (lacksFallback(letter) && (await declareFallback(vhost, letter.entry.source.name))) {
        letter = address(vhost, letter.entry);
      }
      letters.set(letter.entry, letter);
    }
  }
  return entries.map((entry) => letters.get(entry) as Letter);
}

/** Says whether there is now a fallback queue: there is none to be had in a deleted vhost. */
async function declareFallback(vhost: Vhost, source: string): Promise<boolean> {
  try {
    await vhost.queues.declare({ name: fallbackQueueOf(source) }, undefined, { pastLimit: true });
  } catch (error) {
    if (hasCode(error, "not_found")) return false;
    // Declared meanwhile by its owner, with other settings.
    if (!hasCode(error, "precondition_failed") && !hasCode(error, "resource_locked")) throw error;
  }
  return true;
}
