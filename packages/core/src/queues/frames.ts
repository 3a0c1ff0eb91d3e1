import { StoredMessage } from "../message/envelope.js";

const REDELIVERED = 1;
const ABANDONED = 2;
const ATTEMPT = 4;

/** A message in a queue. The marks are described in lua/lib/messages.lua. */
export class QueuedMessage extends StoredMessage {
  constructor(
    bytes: Buffer,
    start: number,
    /** Names the message within its queue. */
    readonly ref: string,
    private readonly marks: number,
  ) {
    super(bytes, start);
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
    return Number.parseInt(this.ref, 10);
  }
}

interface FrameHead {
  readonly subscription: string;
  readonly epoch: number;
  /** Counts from 1 within an epoch. */
  readonly sequence: number;
  /** What the frame takes up of the subscription's window. */
  readonly cost: number;
  /** A large body's key is this and the message's ref. */
  readonly bodyPrefix?: string;
  readonly ended?: "deleted" | "timeout";
  readonly timeoutMs?: number;
}

export interface Frame {
  readonly head: FrameHead;
  readonly deliveries: QueuedMessage[];
}

/** Reads what lua/lib/inbox.lua sends: a line of JSON and then envelopes, in parts that split between envelopes. */
export function decodeFrame(parts: readonly Buffer[]): Frame {
  let offset = (parts[0] as Buffer).indexOf(0x0a) + 1;
  const head: FrameHead & { refs: string; marks?: Record<number, number> } = JSON.parse(
    (parts[0] as Buffer).toString("utf8", 0, offset),
  );
  const refs = head.refs.split(",");
  const deliveries: QueuedMessage[] = [];
  for (const part of parts) {
    while (offset < part.length) {
      const index = deliveries.length;
      const delivery = new QueuedMessage(part, offset, refs[index] as string, head.marks?.[index] ?? 0);
      deliveries.push(delivery);
      offset = delivery.end;
    }
    offset = 0;
  }
  return { head, deliveries };
}
