import { forwardScript } from "../generated/scripts.js";
import { StoredMessage } from "../message/envelope.js";
import type { Parcel } from "../message/parcel.js";
import { Offer, type OfferResult } from "../publishing/offer.js";
import type { Partition } from "../queues/partition.js";
import type { Partitions } from "../queues/partitions.js";
import type { Vhosts } from "../vhost/vhosts.js";
import { address, type Consignment, declareFallback, type OutboxEntry } from "./addressing.js";

/** One call carries at most this much of large bodies, beyond the first. */
const MOST_BODY_BYTES = 4 * 1024 * 1024;

function sortable(entryId: string): string {
  return entryId.replace(/\d+/g, (digits) => digits.padStart(16, "0"));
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
    for (let left = 1; left > 0; ) {
      const entries = await this.read(source);
      const last = entries.at(-1);
      if (!last) return;
      await this.forward(source, entries);
      const withBodies = entries.filter(({ message }) => message.isExternal).map(({ id }) => id);
      left = (await source.upkeep({ op: "clearOutbox", last: last.id, withBodies })).result.left;
    }
  }

  private async read(source: Partition): Promise<OutboxEntry[]> {
    const { result, attachments } = await source.upkeep({ op: "readOutbox" }, { durable: true });
    const entries: OutboxEntry[] = [];
    let bodyBytes = 0;
    for (const [index, id] of (result.ids ?? []).entries()) {
      const facts = JSON.parse(String(attachments[index * 2]));
      const message = new StoredMessage(attachments[index * 2 + 1] as Buffer);
      if (message.isExternal) {
        if (bodyBytes > MOST_BODY_BYTES) break;
        bodyBytes += message.bodySize;
        message.externalBody = await source.readBody(result.bodyPrefix + id);
        // Another process has forwarded and cleared it meanwhile.
        if (!message.externalBody) return this.read(source);
      }
      entries.push({ id, source: JSON.parse(facts.source), facts, message });
    }
    return entries;
  }

  private async consign(entry: OutboxEntry): Promise<Consignment> {
    const vhost = this.vhosts.get(entry.source.vhost);
    let consignment = address(vhost, entry);
    while (
      consignment.mustKeep &&
      consignment.queues.length === 0 &&
      (await declareFallback(vhost, entry.source.name))
    ) {
      consignment = address(vhost, entry);
    }
    return consignment;
  }

  private async forward(source: Partition, entries: OutboxEntry[]): Promise<void> {
    const names = new Set(entries.map((entry) => entry.source.vhost));
    await Promise.all(Array.from(names, (name) => this.vhosts.get(name).refresh()));

    const batches = new Map<Partition, { offer: Offer<Parcel>; ids: Map<Consignment, string> }>();
    const sources = new Map<string, { vhost: string; name: string }>();
    for (const entry of entries) {
      const consignment = await this.consign(entry);
      for (const queue of consignment.queues) {
        const partition = this.partitions.of(queue.id);
        const batch = batches.get(partition) ?? { offer: new Offer<Parcel>(partition.keys), ids: new Map() };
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
