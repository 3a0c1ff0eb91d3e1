import { forwardScript } from "../generated/scripts.js";
import type { EncodedMessage } from "../message/encoded-message.js";
import { StoredMessage } from "../message/envelope.js";
import { Offer, type OfferResult } from "../publishing/offer.js";
import type { Partition } from "../queues/partition.js";
import type { Partitions } from "../queues/partitions.js";
import type { Forwarded } from "../queues/upkeep-operations.js";
import type { Vhost } from "../vhost/vhost.js";
import type { Vhosts } from "../vhost/vhosts.js";
import { address, type Consignment, declareFallback, type OutboxEntry } from "./addressing.js";

/** One call carries at most this much of large bodies, beyond the first. */
const MOST_BODY_BYTES = 4 * 1024 * 1024;

function sortable(entryId: string): string {
  const dash = entryId.indexOf("-");
  return `${entryId.slice(0, dash).padStart(16, "0")}-${entryId.slice(dash + 1).padStart(16, "0")}`;
}

function parseFacts(json: string): Pick<OutboxEntry, "facts" | "source"> {
  const facts = JSON.parse(json);
  return { facts, source: JSON.parse(facts.source) };
}

/**
 * Carries messages from a partition's outbox to their queues. The target remembers what it has had from each outbox,
 * so any number of processes may do this at once, or die doing it, and each message is still stored once.
 */
export class Forwarder {
  constructor(
    private readonly partitions: Partitions,
    private readonly vhosts: Vhosts,
  ) {}

  async empty(source: Partition): Promise<void> {
    let entries = await this.read(source);
    for (let last = entries.at(-1); last; last = entries.at(-1)) {
      await this.forward(source, entries);
      const withBodies = entries.filter(({ message }) => message.isExternal).map(({ id }) => id);
      entries = await this.read(source, { last: last.id, withBodies });
    }
  }

  private async read(source: Partition, forwarded?: Forwarded): Promise<OutboxEntry[]> {
    const { result, attachments } = await source.upkeep({ op: "readOutbox", forwarded }, { durable: true });
    const origins = (result.runs ?? []).flatMap(({ facts, count }) => new Array(count).fill(parseFacts(facts)));
    const entries: OutboxEntry[] = [];
    let bodyBytes = 0;
    for (const [index, id] of (result.ids ?? []).entries()) {
      const message = new StoredMessage(attachments[index] as Buffer);
      if (message.isExternal) {
        if (bodyBytes > MOST_BODY_BYTES) break;
        bodyBytes += message.bodySize;
        message.externalBody = await source.readBody(result.bodyPrefix + id);
        // Another process has forwarded and cleared it meanwhile.
        if (!message.externalBody) return this.read(source);
      }
      entries.push({ id, message, ...origins[index] });
    }
    return entries;
  }

  /** Where each entry goes, by definitions that are up to date. */
  private async consign(entries: OutboxEntry[]): Promise<Consignment[]> {
    const vhostOf = ({ source }: OutboxEntry): Vhost => this.vhosts.get(source.vhost);
    await Promise.all(Array.from(new Set(entries.map(vhostOf)), (vhost) => vhost.refresh()));
    const confirmed = new Set<Vhost>();
    const consignments: Consignment[] = [];
    for (const entry of entries) {
      const vhost = vhostOf(entry);
      const { catalog } = vhost.definitions;
      let consignment = address(vhost, entry);
      // A letter that goes nowhere is dropped without a write, so nothing else would expose a replaced primary.
      if (consignment.queues.length === 0 && catalog.canBeMisled && !confirmed.has(vhost)) {
        await catalog.catchUpSurely();
        confirmed.add(vhost);
        consignment = address(vhost, entry);
      }
      while (consignment.mustKeep && consignment.queues.length === 0) {
        if (!(await declareFallback(vhost, entry.source.name))) break;
        consignment = address(vhost, entry);
      }
      consignments.push(consignment);
    }
    return consignments;
  }

  private async forward(source: Partition, entries: OutboxEntry[]): Promise<void> {
    const batches = new Map<Partition, { offer: Offer<EncodedMessage>; ids: Map<Consignment, string> }>();
    const sources = new Map<string, { vhost: string; name: string }>();
    for (const [index, consignment] of (await this.consign(entries)).entries()) {
      const entry = entries[index] as OutboxEntry;
      for (const queue of consignment.queues) {
        const partition = this.partitions.of(queue.id);
        const batch = batches.get(partition) ?? { offer: new Offer<EncodedMessage>(partition.keys), ids: new Map() };
        batches.set(partition, batch);
        batch.offer.add(consignment.parcel, { id: queue.id, topPriority: 0 });
        batch.ids.set(consignment, sortable(entry.id));
        sources.set(queue.id, { vhost: entry.source.vhost, name: queue.name });
      }
    }

    const floor = sortable((entries[0] as OutboxEntry).id);
    const sending = Array.from(batches, async ([partition, { offer, ids }]) => {
      const encoded = offer.encode(Array.from(ids.keys(), ({ parcel }) => parcel));
      const forced = Array.from(ids.keys(), ({ mustKeep }) => mustKeep);
      const request = { ...encoded.request, source: String(source.index), floor, ids: [...ids.values()], forced };
      const envelopes = [...encoded.envelopes, ...encoded.bodies];
      const options = { durable: true, envelopes };
      const { result } = await partition.call<OfferResult & { stale?: string }>(forwardScript, request, options);
      const stale = result.stale === undefined ? undefined : sources.get(result.stale);
      if (stale) await this.vhosts.get(stale.vhost).queues.forget({ id: result.stale as string, name: stale.name });
      return stale !== undefined;
    });
    if ((await Promise.all(sending)).includes(true)) await this.forward(source, entries);
  }
}
