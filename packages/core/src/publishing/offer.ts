import { randomToken } from "@warrenmq/base";
import type { PartitionKeys } from "../keys.js";
import type { EncodedMessage } from "../message/encoded-message.js";
import { priorityOf } from "../message/envelope.js";
import { packRuns } from "../message/pack.js";
import type { Destination } from "../model/definitions.js";

/** What lua/lib/accept.lua answers. */
export interface OfferResult {
  readonly outdated?: true;
  readonly missingBody?: true;
  readonly targets?: readonly { readonly gone?: true; readonly refused?: readonly number[] }[];
}

export type Placement = "stored" | "refused" | "gone";

interface StagedBody {
  readonly position: number;
  readonly key: string;
  uses: number;
}

/** An offer as a call carries it. */
export interface EncodedOffer {
  readonly request: { targets: { queue: string; envelopes: number[] }[]; bodies: StagedBody[] };
  readonly envelopes: Buffer[];
  /** The large bodies, in the order of `request.bodies`. */
  readonly bodies: Buffer[];
}

/** Makes runs that can be packed. Each priority keeps its order. */
function groupByPriority(parcels: EncodedMessage[], topPriority: number): void {
  const laneOf = ({ envelope }: EncodedMessage): number => Math.min(priorityOf(envelope), topPriority);
  parcels.sort((one, other) => laneOf(other) - laneOf(one));
}

/** A batch of messages for the queues of one partition. */
export class Offer<Item extends EncodedMessage> {
  bytes = 0;
  private readonly parcelsByQueue = new Map<string, { queue: Destination; parcels: Item[] }>();

  constructor(private readonly keys: PartitionKeys) {}

  add(parcel: Item, queue: Destination): void {
    this.bytes += parcel.size;
    const target = this.parcelsByQueue.get(queue.id);
    if (!target) {
      this.parcelsByQueue.set(queue.id, { queue, parcels: [parcel] });
      return;
    }
    target.queue = queue;
    target.parcels.push(parcel);
  }

  /** Packs bursts, unless `order` lists the parcels, to give each an envelope of its own at that position. */
  encode(order?: readonly Item[]): EncodedOffer {
    const encoded: EncodedOffer = { request: { targets: [], bodies: [] }, envelopes: [], bodies: [] };
    // A message that goes to several queues is sent once, unless it is packed.
    const positions = new Map<Item, number>();
    const staged = new Map<Item, StagedBody>();
    const place = (parcel: Item): number => {
      let position = positions.get(parcel);
      if (position === undefined) {
        position = encoded.envelopes.push(parcel.envelope);
        positions.set(parcel, position);
      }
      return position;
    };
    const use = (parcel: Item): number => {
      const position = place(parcel);
      if (!parcel.externalBody) return position;
      let body = staged.get(parcel);
      if (!body) {
        body = { position, key: this.keys.stagedBody(randomToken()), uses: 0 };
        staged.set(parcel, body);
        encoded.request.bodies.push(body);
        encoded.bodies.push(parcel.externalBody);
      }
      body.uses++;
      return position;
    };

    for (const parcel of order ?? []) place(parcel);
    for (const { queue, parcels } of this.parcelsByQueue.values()) {
      const envelopes = order ? parcels.map(use) : [];
      encoded.request.targets.push({ queue: queue.id, envelopes });
      if (order) continue;
      if (queue.topPriority > 0) groupByPriority(parcels, queue.topPriority);
      packRuns(
        parcels.map(({ envelope }) => envelope),
        (entry, index) => {
          const parcel = parcels[index] as Item;
          envelopes.push(entry === parcel.envelope ? use(parcel) : encoded.envelopes.push(entry));
        },
      );
    }
    return encoded;
  }

  /** Calls `visit` once for each message and queue that was added. Without a result, all count as gone. */
  forEach(
    result: OfferResult | undefined,
    visit: (parcel: Item, placement: Placement, queue: Destination) => void,
  ): void {
    let place = 0;
    for (const { queue, parcels } of this.parcelsByQueue.values()) {
      const target = result?.targets?.[place++];
      const refused = target?.refused && new Set(target.refused);
      const placement = !target || target.gone ? "gone" : "stored";
      for (let index = 0; index < parcels.length; index++) {
        visit(parcels[index] as Item, refused?.has(index) ? "refused" : placement, queue);
      }
    }
  }
}
