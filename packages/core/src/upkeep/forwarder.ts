import type { Logger } from "@warrenmq/base";
import { scripts } from "../generated/scripts.js";
import { StoredMessage } from "../message/envelope.js";
import type { QueueDefinition } from "../model/definitions.js";
import type { Partition } from "../partitions/partition.js";
import type { Partitions } from "../partitions/partitions.js";
import type { Forwarded } from "../queues/upkeep-operations.js";
import type { Vhosts } from "../vhost/vhosts.js";
import { addressAll, type Letter, type OutboxEntry } from "./addressing.js";
import { DropLog } from "./drop-log.js";

/** One call carries at most this much of large bodies, beyond the first. */
const MOST_BODY_BYTES = 1024 * 1024;

/** What lua/functions/forward.lua answers. */
interface ForwardResult {
  readonly dropped?: number[];
  readonly waitsFrom?: number;
  readonly gone?: string[];
  readonly error?: string;
}

interface Outbox {
  readonly partition: Partition;
  /** "" for the partition's shared one. */
  readonly name: string;
}

function sortable(entryId: string): string {
  const dash = entryId.indexOf("-");
  return `${entryId.slice(0, dash).padStart(16, "0")}-${entryId.slice(dash + 1).padStart(16, "0")}`;
}

function parseFacts(json: string): Pick<OutboxEntry, "facts" | "source"> {
  const facts = JSON.parse(json);
  return { facts, source: JSON.parse(facts.source) };
}

/**
 * Carries messages from an outbox to their queues. The target remembers what it has had from each outbox, so any
 * number of processes may do this at once, or die doing it, and each message is still stored once.
 */
export class Forwarder {
  private readonly drops: DropLog;

  constructor(
    private readonly partitions: Partitions,
    private readonly vhosts: Vhosts,
    private readonly logger: Logger,
  ) {
    this.drops = new DropLog(partitions, logger);
  }

  /** Resolves to false if a message has to wait for its target, and with it all that are behind it. */
  async empty(partition: Partition, name: string): Promise<boolean> {
    const outbox = { partition, name };
    for (let entries = await this.read(outbox); entries.length > 0; ) {
      const done = entries.slice(0, await this.forward(outbox, entries));
      const last = done.at(-1);
      if (!last) return false;
      const withBodies = done.filter(({ message }) => message.isExternal).map(({ id }) => id);
      entries = await this.read(outbox, { last: last.id, withBodies });
    }
    return true;
  }

  private async read(outbox: Outbox, forwarded?: Forwarded): Promise<OutboxEntry[]> {
    const request = { op: "readOutbox", outbox: outbox.name, forwarded } as const;
    const { result, attachments } = await outbox.partition.upkeep(request, { durable: true });
    const origins = (result.runs ?? []).flatMap(({ facts, count }) => new Array(count).fill(parseFacts(facts)));
    const entries: OutboxEntry[] = [];
    let bodyBytes = 0;
    for (const [index, id] of (result.ids ?? []).entries()) {
      const message = new StoredMessage(attachments[index] as Buffer);
      if (message.isExternal) {
        if (bodyBytes > MOST_BODY_BYTES) break;
        bodyBytes += message.bodySize;
        message.externalBody = await outbox.partition.bodies.read(result.bodyPrefix + id, message.bodySize);
        // Another process has forwarded and cleared it meanwhile.
        if (!message.externalBody) return this.read(outbox);
      }
      entries.push({ id, message, mayWait: outbox.name !== "", ...origins[index] });
    }
    return entries;
  }

  /** Returns how many of the entries, from the first on, need not be sent again. */
  private async forward(outbox: Outbox, entries: OutboxEntry[]): Promise<number> {
    const addressed = await addressAll(this.vhosts, entries);
    const homeless = addressed.findIndex(({ queues, whenFull }) => queues.length === 0 && whenFull === "wait");
    const letters = homeless < 0 ? addressed : addressed.slice(0, homeless);

    const byPartition = new Map<Partition, Map<Letter, QueueDefinition[]>>();
    for (const letter of letters) {
      for (const queue of letter.queues) {
        byPartition.getOrInsert(this.partitions.of(queue.id), new Map()).getOrInsert(letter, []).push(queue);
      }
    }

    const floor = sortable((entries[0] as OutboxEntry).id);
    const refused = new Set<Letter>();
    let count = letters.length;
    let isOutdated = false;
    const sending = Array.from(byPartition, async ([partition, queuesOf]) => {
      const sent = [...queuesOf.keys()];
      const { dropped = [], waitsFrom, gone, error } = await this.store(partition, outbox, floor, queuesOf);
      for (const position of dropped) refused.add(sent[position - 1] as Letter);
      if (waitsFrom) count = Math.min(count, letters.indexOf(sent[waitsFrom - 1] as Letter));
      if (error) this.logger.warn({ error }, "A queue could not take a dead letter or moved message, which waits");
      for (const id of gone ?? []) {
        const [letter, queues] = queuesOf.entries().find(([, each]) => each.some((queue) => queue.id === id)) ?? [];
        const queue = queues?.find((each) => each.id === id);
        if (letter && queue) await this.vhosts.get(letter.entry.source.vhost).queues.forget(queue);
        isOutdated = true;
      }
    });
    await Promise.all(sending);
    await this.drops.record(letters.filter((letter, at) => refused.has(letter) || (at < count && !letter.queues[0])));
    return isOutdated && count === 0 ? this.forward(outbox, entries) : count;
  }

  private async store(
    partition: Partition,
    outbox: Outbox,
    floor: string,
    queuesOf: Map<Letter, QueueDefinition[]>,
  ): Promise<ForwardResult> {
    const sent = [...queuesOf.keys()];
    const envelopes = sent.map(({ message }) => message.envelope);
    const positionsOf = new Map<string, number[]>();
    const letters = sent.map((letter, index) => {
      const { entry, whenFull, message } = letter;
      for (const { id } of queuesOf.get(letter) ?? []) positionsOf.getOrInsert(id, []).push(index + 1);
      return { id: sortable(entry.id), whenFull, body: message.externalBody && envelopes.push(message.externalBody) };
    });
    const targets = Array.from(positionsOf, ([queue, positions]) => ({ queue, envelopes: positions }));
    const request = { outbox: outbox.name || String(outbox.partition.index), floor, targets, letters };
    return (await partition.call<ForwardResult>(scripts.forward, request, { durable: true, envelopes })).result;
  }
}
