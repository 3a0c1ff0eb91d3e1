import { randomToken } from "@warrenmq/base";
import type { PartitionKeys } from "../keys.js";
import type { EncodedMessage } from "../message/encoded-message.js";
import { priorityOf } from "../message/envelope.js";
import { packRuns } from "../message/pack.js";
import type { Destination } from "../model/definitions.js";

/** Small enough that Redis stores one batch while this process prepares the next. */
export const LARGEST_BATCH = 500;
export const LARGEST_BATCH_BYTES = 2 * 1024 * 1024;

/** A large body, which is written under `key` just ahead of the call. `uses` counts the queues that want it. */
interface StagedBody {
  readonly position: number;
  readonly key: string;
  readonly body: Buffer;
  uses: number;
}

/** A batch as a call carries it. Positions count the envelopes from 1. */
export interface EncodedBatch<Item> {
  readonly targets: { queue: string; envelopes: number[] }[];
  readonly envelopes: Buffer[];
  /** Of the messages that are not in packs. */
  readonly positions: Map<Item, number>;
  staged?: Map<Item, StagedBody>;
}

export interface Target<Item> {
  queue: Destination;
  readonly messages: Item[];
}

/** Makes runs that can be packed. Each priority keeps its order. */
function groupByPriority(messages: EncodedMessage[], topPriority: number): void {
  const rankOf = ({ envelope }: EncodedMessage): number => Math.min(priorityOf(envelope), topPriority);
  messages.sort((one, other) => rankOf(other) - rankOf(one));
}

/** Messages for the queues of one partition, which one call stores. */
export class PublishBatch<Item extends EncodedMessage> {
  bytes = 0;
  private count = 0;
  private readonly targetsById = new Map<string, Target<Item>>();

  /** In the order of the call's targets. */
  get targets(): Iterable<Target<Item>> {
    return this.targetsById.values();
  }

  get isFull(): boolean {
    return this.count >= LARGEST_BATCH || this.bytes >= LARGEST_BATCH_BYTES;
  }

  add(message: Item, queue: Destination): void {
    this.count++;
    this.bytes += message.size;
    const target = this.targetsById.get(queue.id);
    if (!target) {
      this.targetsById.set(queue.id, { queue, messages: [message] });
      return;
    }
    target.queue = queue;
    target.messages.push(message);
  }

  /** A message that goes to several queues is sent once, unless it is packed. */
  encode(keys: PartitionKeys, mayPack: boolean): EncodedBatch<Item> {
    const encoded: EncodedBatch<Item> = { targets: [], envelopes: [], positions: new Map() };
    const place = (message: Item): number => {
      const position = encoded.positions.getOrInsertComputed(message, () => encoded.envelopes.push(message.envelope));
      const body = message.externalBody;
      if (!body) return position;
      const stage = (): StagedBody => ({ position, key: keys.stagedBody(randomToken()), body, uses: 0 });
      encoded.staged ??= new Map();
      encoded.staged.getOrInsertComputed(message, stage).uses++;
      return position;
    };

    for (const { queue, messages } of this.targets) {
      const envelopes = mayPack ? [] : messages.map(place);
      encoded.targets.push({ queue: queue.id, envelopes });
      if (!mayPack) continue;
      if (queue.topPriority > 0) groupByPriority(messages, queue.topPriority);
      packRuns(messages, (entry, first) => {
        envelopes.push(entry === first.envelope ? place(first) : encoded.envelopes.push(entry));
      });
    }
    return encoded;
  }
}
