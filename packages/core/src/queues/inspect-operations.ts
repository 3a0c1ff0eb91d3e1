// The requests and results of lua/functions/inspect.lua.

import type { QueueStatistics } from "@warrenmq/base";
import type { NoQueue } from "./operations.js";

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
    deadLettersWaiting: next(),
    deadLettersDropped: next(),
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

export interface Repair {
  readonly cause: string;
  /** How long ago it ended. */
  readonly ageMs: number;
}

type Answer<Result> = NoQueue | (Result & { status?: undefined });

export type InspectOperations = {
  touch: { request: { queue: string }; result: Answer<{ ready: number; consumers: number }> };
  statistics: { request: { queue: string }; result: NoQueue | string };
  /** How many more messages and bytes the queue's limits allow. */
  room: { request: { queue: string }; result: Answer<{ count?: number; bytes?: number }> };
  /** A `mismatch` starts a repair. */
  check: { request: { queue: string }; result: Answer<{ mismatch?: string; lastRepair?: Repair }> };
  consumers: {
    request: { queue: string; offset: number; count: number };
    result: Answer<{ consumers?: StoredConsumer[] }>;
  };
};

export type PeekOperations = {
  /** With `readyUntil`, only the ready messages that were enqueued by that time. */
  peek: {
    request: { queue: string; count: number; after?: PeekPosition; readyUntil?: number };
    result: Answer<PeekPage>;
  };
  peekDelayed: { request: { queue: string; count: number; after?: PeekPosition }; result: Answer<PeekPage> };
};
