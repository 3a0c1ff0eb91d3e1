import { StoredMessage } from "../message/envelope.js";
import { isOfMembers, readMembers, refOf } from "./pack-members.js";

const REDELIVERED = 1;
const ABANDONED = 2;
const ATTEMPT = 4;

/** A message in a queue. The marks are described in lua/base/marks.lua. */
export class QueuedMessage extends StoredMessage {
  /** For the subscription that holds it to keep its books by. */
  heldIn: { unsettled: number } | undefined = undefined;

  constructor(
    bytes: Buffer,
    start: number,
    /** The message's ref, or for a member of a pack, the pack's. */
    readonly entry: string,
    private readonly marks: number,
    /** Its place in its pack, or -1. */
    readonly member: number = -1,
  ) {
    super(bytes, start);
  }

  /** Names the message within its queue. */
  get ref(): string {
    return refOf(this);
  }

  get redelivered(): boolean {
    return (this.marks & REDELIVERED) !== 0;
  }

  /** Its last consumer died or timed out while holding it. */
  get abandoned(): boolean {
    return (this.marks & ABANDONED) !== 0;
  }

  /** Earlier deliveries that failed, were requeued or were left unsettled. */
  get failedAttempts(): number {
    return Math.floor(this.marks / ATTEMPT);
  }

  /** Milliseconds since 1970 by Redis's clock; NaN for a message that is still delayed. */
  get enqueuedAt(): number {
    return Number.parseInt(this.entry, 10);
  }
}

interface BatchHead {
  readonly subscription: string;
  readonly epoch: number;
  /** Counts from 1 within an epoch. */
  readonly sequence: number;
  /** What the batch takes up of the subscription's window. */
  readonly cost: number;
  /** A large body's key is this and the message's ref. */
  readonly bodyPrefix?: string;
  /** The queue has been repaired, so the subscription must compare what it holds. */
  readonly stale?: true;
  /** Messages are gathering until this subscription next calls; see lua/features/gathering.lua. */
  readonly callBack?: true;
  readonly ended?: "deleted" | "timeout";
  readonly timeoutMs?: number;
}

interface SentHead extends BatchHead {
  readonly parts: number;
  readonly refs: string;
  readonly marks?: Record<number, number>;
}

/** The other parts start with the format's version. */
const HEAD_START = "{".charCodeAt(0);

function headLength(first: Buffer): number {
  return first.indexOf(0x0a) + 1;
}

function readHead(first: Buffer): SentHead {
  return JSON.parse(first.toString("utf8", 0, headLength(first)));
}

/** Collects the pub/sub messages of one batch after another. Each batch's are published together. */
export class BatchAssembler {
  private head: SentHead | undefined;
  private parts: Buffer[] = [];

  /** Returns the batch when this is its last part. One that a lost connection cut short is dropped. */
  add(part: Buffer): DeliveryBatch | undefined {
    if (part[0] === HEAD_START) {
      this.head = readHead(part);
      this.parts = [];
    }
    const { head, parts } = this;
    if (!head || parts.push(part) < head.parts) return undefined;
    this.head = undefined;
    this.parts = [];
    return decodeBatch(parts, head);
  }
}

export interface DeliveryBatch {
  readonly head: BatchHead;
  readonly deliveries: QueuedMessage[];
}

/** Reads what Redis sends: a line of JSON and then envelopes, in parts that split between refs. */
export function decodeBatch(parts: readonly Buffer[], head: SentHead = readHead(parts[0] as Buffer)): DeliveryBatch {
  let offset = headLength(parts[0] as Buffer);
  const deliveries: QueuedMessage[] = [];
  let part = 0;
  let bytes = parts[0] as Buffer;
  const add = (start: number, entry: string, member: number): number => {
    const delivery = new QueuedMessage(bytes, start, entry, head.marks?.[deliveries.length] ?? 0, member);
    deliveries.push(delivery);
    return delivery.end;
  };
  for (const ref of refsOf(head)) {
    if (offset === bytes.length) {
      bytes = parts[++part] as Buffer;
      offset = 0;
    }
    if (isOfMembers(ref)) readMembers(ref, bytes, offset, add);
    else add(offset, ref, -1);
    offset = (deliveries.at(-1) as QueuedMessage).end;
  }
  return { head, deliveries };
}

function refsOf({ refs }: SentHead): string[] {
  // Most batches of a fleet that keeps up have one ref, which needs no split.
  if (!refs.includes(",")) return refs === "" ? [] : [refs];
  return refs.split(",");
}
