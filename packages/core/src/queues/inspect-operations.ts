// The requests and results of lua/scripts/inspect.lua. Each answers false for a queue that does not exist.

import type { QueueStatistics } from "@warrenmq/base";

export type { QueueStatistics };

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
