// The requests and results of lua/scripts/inspect.lua. Each answers false for a queue that does not exist.

export interface QueueStatistics {
  /** Waiting for a consumer; includes `keyBlocked`. */
  readonly ready: number;
  /** The bodies of the ready messages. */
  readonly readyBytes: number;
  readonly unacked: number;
  /** Published with a delay that has not passed. */
  readonly delayed: number;
  /** Sitting out a retry delay. */
  readonly retrying: number;
  /** Known to be waiting for an earlier message of their ordering key. */
  readonly keyBlocked: number;
  readonly consumers: number;
  readonly paused: boolean;
  /** Of the oldest message that is ready, unacked or retrying. */
  readonly oldestAgeMs?: number;
  // Totals since the queue was declared.
  readonly published: number;
  readonly delivered: number;
  readonly redelivered: number;
  readonly acked: number;
  readonly deadLettered: number;
  readonly deduplicated: number;
}

export function parseStatistics(line: string): QueueStatistics {
  const numbers = line.split(" ");
  let index = 0;
  const next = (): number => Number(numbers[index++]);
  const unlessNegative = (value: number): number | undefined => (value < 0 ? undefined : value);
  return {
    ready: next(),
    readyBytes: next(),
    unacked: next(),
    delayed: next(),
    retrying: next(),
    keyBlocked: next(),
    consumers: next(),
    published: next(),
    delivered: next(),
    redelivered: next(),
    acked: next(),
    deadLettered: next(),
    deduplicated: next(),
    paused: next() === 1,
    oldestAgeMs: unlessNegative(next()),
  };
}

export interface StoredConsumer {
  readonly session: string;
  readonly prefetch: number;
  readonly unacked: number;
  readonly priority: number;
  readonly exclusive: boolean;
  readonly active: boolean;
  readonly info: string;
}

export interface PeekPosition {
  rank: number;
  id?: string;
  member?: number;
}

/** The envelopes are attached to the reply, in the same order. */
export interface PeekPage {
  messages?: {
    ref: string;
    holder: "fresh" | "returned" | "blocked" | "waiting" | "delayed";
    marks: number;
    position: PeekPosition;
    dueAt?: string;
  }[];
  bodyPrefix: string;
}

export type InspectOperations = {
  touch: { request: { queue: string }; result: false | { ready: number; consumers: number } };
  statistics: { request: { queue: string }; result: false | string };
  consumers: {
    request: { queue: string; offset: number; count: number };
    result: false | { consumers?: StoredConsumer[] };
  };
};

export type PeekOperations = {
  peek: { request: { queue: string; count: number; after?: PeekPosition }; result: false | PeekPage };
  peekDelayed: { request: { queue: string; count: number; after?: PeekPosition }; result: false | PeekPage };
};
