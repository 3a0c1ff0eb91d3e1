import type { PartitionKeys } from "../keys.js";
import type { Parcel } from "../message/parcel.js";
import { randomToken } from "../random.js";

/** What lua/lib/accept.lua answers. */
export interface OfferResult {
  readonly missingBody?: true;
  readonly targets?: readonly { readonly gone?: true; readonly refused?: readonly number[] }[];
}

export type Placement = "stored" | "refused" | "gone";

export interface StagedBody {
  readonly position: number;
  readonly key: string;
  uses: number;
}

/** A batch of messages for the queues of one partition. A message that goes to several of them is sent once. */
export class Offer<Item extends Parcel> {
  readonly parcels: Item[] = [];
  readonly envelopes: Buffer[] = [];
  readonly staged: StagedBody[] = [];
  bytes = 0;
  private readonly positionsByQueue = new Map<string, number[]>();

  constructor(private readonly keys: PartitionKeys) {}

  /** A message's queues must be added one after the other. */
  add(parcel: Item, queueId: string): void {
    const { parcels } = this;
    if (parcels[parcels.length - 1] !== parcel) {
      parcels.push(parcel);
      this.envelopes.push(parcel.envelope);
      if (parcel.externalBody) {
        this.staged.push({ position: parcels.length, key: this.keys.stagedBody(randomToken()), uses: 0 });
      }
    }
    if (parcel.externalBody) (this.staged.at(-1) as StagedBody).uses++;
    this.bytes += parcel.size;
    const positions = this.positionsByQueue.get(queueId);
    if (positions) positions.push(parcels.length);
    else this.positionsByQueue.set(queueId, [parcels.length]);
  }

  bodyOf({ position }: StagedBody): Buffer {
    return this.parcels[position - 1]?.externalBody as Buffer;
  }

  request(): object {
    const targets = Array.from(this.positionsByQueue, ([queue, positions]) => ({
      queue,
      messages: positions.length === this.parcels.length ? undefined : positions,
    }));
    return { targets, bodies: this.staged.length > 0 ? this.staged : undefined };
  }

  /** Calls `visit` once for each message and queue that was added. Without a result, all count as gone. */
  forEach(result: OfferResult | undefined, visit: (parcel: Item, placement: Placement, queueId: string) => void): void {
    let index = 0;
    for (const [queueId, positions] of this.positionsByQueue) {
      const target = result?.targets?.[index++];
      const refused = target?.refused && new Set(target.refused);
      const placement = !target || target.gone ? "gone" : "stored";
      for (const position of positions) {
        visit(this.parcels[position - 1] as Item, refused?.has(position) ? "refused" : placement, queueId);
      }
    }
  }
}
