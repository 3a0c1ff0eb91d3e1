import { StoredMessage } from "../message/envelope.js";
import type { QueueDefinition } from "../model/definitions.js";
import type { Partition } from "../partitions/partition.js";
import type { Partitions } from "../partitions/partitions.js";
import type { TransferFacts } from "../queues/admin-operations.js";
import type { PeekPosition } from "../queues/inspect-operations.js";
import { lastDeath } from "../rules/death.js";
import type { QueueLocation, Queues } from "./queues.js";

const PAGE = 250;

export interface TransferOptions {
  /** Default: all that are ready when the work starts. */
  readonly limit?: number;
  /** Called with the count so far. */
  readonly onProgress?: (count: number) => void;
  /** Stops after the batch under way. */
  readonly signal?: AbortSignal;
}

export interface TransferResult {
  moved: number;
  /** The queues whose want of room left messages where they were. */
  full: string[];
  /** Messages that a replay left where they were, since they never died or their queue is gone. */
  skipped: number;
}

export interface TransferTools {
  readonly queues: Queues;
  readonly partitions: Partitions;
  findQueue(name: string): QueueDefinition | undefined;
  emptyOutbox(partition: Partition, name: string): Promise<boolean>;
}

interface Room {
  count: number;
  bytes: number;
}

/** Moves ready messages to other queues, as far as those have room. An interruption neither loses nor doubles any. */
export class Transfer {
  private readonly result: TransferResult = { moved: 0, full: [], skipped: 0 };
  /** Of the targets of the page in hand. */
  private readonly rooms = new Map<QueueDefinition, Room>();
  /** Of the last message that was left where it is. */
  private after: PeekPosition | undefined;

  constructor(
    private readonly tools: TransferTools,
    private readonly source: QueueLocation,
    private readonly facts: TransferFacts,
  ) {}

  async run({ limit = Number.POSITIVE_INFINITY, onProgress, signal }: TransferOptions): Promise<TransferResult> {
    const { result, facts } = this;
    const { definition, partition } = this.source;
    const sealed = await partition.administer({ op: "seal", queue: definition.id });
    if (sealed.status !== "ok") throw await this.tools.queues.gone(definition);
    while (result.moved < limit && !signal?.aborted && (facts.replay || result.full.length === 0)) {
      const refs = await this.choose(sealed.time, limit - result.moved);
      if (!refs) break;
      while (refs.length > 0) {
        const sent = await partition.administer({ op: "transfer", queue: definition.id, refs, facts });
        if (sent.status !== "ok") throw await this.tools.queues.gone(definition);
        result.moved += sent.count;
        refs.splice(0, sent.seen);
      }
      if (!(await this.tools.emptyOutbox(partition, `${definition.id}:moved`))) {
        // A publisher took the room, or memory is short. What has left this queue enters its target when it can.
        result.full = [...new Set([...result.full, ...this.rooms.keys().map(({ name }) => name)])];
        break;
      }
      onProgress?.(result.moved);
    }
    return result;
  }

  /** The refs of up to `wanted` of the next messages that can go, or undefined when none is left to look at. */
  private async choose(readyUntil: number, wanted: number): Promise<string[] | undefined> {
    const { result, after, rooms } = this;
    const { definition, partition } = this.source;
    const request = { op: "peek", queue: definition.id, count: Math.min(PAGE, wanted), after, readyUntil } as const;
    const { result: page, attachments } = await partition.peek(request);
    if (page.status) throw await this.tools.queues.gone(definition);
    if (!page.messages) return undefined;

    rooms.clear();
    const refs: string[] = [];
    for (const [index, { ref, position }] of page.messages.entries()) {
      const message = new StoredMessage(attachments[index] as Buffer);
      const target = this.targetOf(message);
      const room = target && (rooms.get(target) ?? rooms.getOrInsert(target, await this.roomIn(target)));
      if (room && room.count >= 1 && room.bytes >= message.bodySize && !result.full.includes(target.name)) {
        room.count--;
        room.bytes -= message.bodySize;
        refs.push(ref);
        continue;
      }
      this.after = position;
      if (!target) result.skipped++;
      else if (!result.full.includes(target.name)) result.full.push(target.name);
    }
    return refs;
  }

  private targetOf(message: StoredMessage): QueueDefinition | undefined {
    // A publisher could write an x-death header that names a queue which it may not write to.
    const name = this.facts.queue ?? (message.hasDied ? lastDeath(message.properties).queue : undefined);
    return name === undefined ? undefined : this.tools.findQueue(name);
  }

  private async roomIn(target: QueueDefinition): Promise<Room> {
    const unlimited = { count: Number.POSITIVE_INFINITY, bytes: Number.POSITIVE_INFINITY };
    if (target.id === this.source.definition.id) return unlimited;
    const room = await this.tools.partitions.of(target.id).inspect({ op: "room", queue: target.id });
    if (room.status) throw await this.tools.queues.gone(target);
    return { ...unlimited, ...room };
  }
}
