import type { Entry, JournalEvent } from "./journal.js";

/** Publisher and broker read different clocks, to the millisecond. */
export const CLOCK_SLACK_MS = 5;

/** What the checker needs to know of one fault. */
export interface Episode {
  name: string;
  readonly from: number;
  to: number;
  /** A replica was promoted, which undoes whatever it had not received. */
  failedOver?: boolean;
  /** Consumers that died or lost their connection, whose deliveries must come again. */
  readonly victims: number[];
  /** Between these times, every fsync took at least `delayMs`. */
  slowFsync?: { from: number; to: number; delayMs: number };
}

/** What a queue says of itself after consumers have had their time. */
export interface QueueFigures {
  readonly left: number;
  readonly enqueued: number;
  readonly acked: number;
}

export interface Evidence {
  /** By actor. */
  readonly journals: ReadonlyMap<number, Buffer>;
  readonly episodes: readonly Episode[];
  readonly queues: ReadonlyMap<string, QueueFigures>;
}

export interface Delivery extends Entry {
  readonly consumer: number;
}

export interface Message {
  readonly sent: Entry;
  outcome: JournalEvent;
  outcomeAt: number;
  readonly deliveries: Delivery[];
  /** When an operator was told that it is cancelled. */
  cancelledAt?: number;
}

/** A broken promise, seen in one entry. A fault between `from` and that entry may excuse it. */
export interface Breach {
  readonly entry: Entry;
  readonly from: number;
  readonly detail: string;
}
