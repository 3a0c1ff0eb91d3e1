// The requests and results of lua/scripts/consume.lua. Lua cannot write an empty list, so those are left out.
import type { RetryPolicy, Verdict } from "@warrenmq/base";

export type { Verdict };

export type Settlement = Verdict & { readonly ref: string };

export interface Settlements {
  /** The refs of acked messages that came as entries of their own. */
  acks: string[];
  /** The acked members of packs, as a bit mask for each pack. */
  packAcks?: { refs: string[]; masks: number[] };
  /** Of both kinds. */
  ackCount: number;
  others: Settlement[];
}

interface Addressed {
  queue: string;
  subscription: string;
}

/** "out_of_step": the connection has changed, so nothing was done and a `reset` must come first. */
export type Refusal = { status: "no_queue" | "no_subscription" | "out_of_step" | "in_exclusive_use" };

/** `sequence` numbers the last batch sent so far. `more`: the call's budget ran out, so call again. */
type Answer<Extra = unknown> = Refusal | ({ status: "ok"; sequence: number; more?: boolean } & Extra);

export interface PendingCursor {
  lane: number;
  after: string;
}

export type ConsumerOperations = {
  subscribe: {
    request: Addressed & {
      consuming: boolean;
      exclusive?: true;
      prefetch: number;
      room: number;
      priority: number;
      timeoutMs?: number;
      retry?: RetryPolicy;
      /** JSON for listings. */
      info: string;
    };
    result: Answer;
  };
  settle: {
    request: Addressed & Settlements & { prefetch: number; freed: number; isolated?: string };
    /** `acksAwaited`: other messages of this queue wait for acks, whatever credit there is. */
    result: Answer<{ acksAwaited?: true }>;
  };
  pull: { request: Addressed; result: Answer<{ outcome: "delivered" | "empty" | "again"; ready: number }> };
  reset: { request: Addressed & { epoch: number }; result: Answer };
  pending: {
    request: Addressed & { cursor?: PendingCursor };
    result: Answer<{ refs?: string[]; cursor?: PendingCursor }>;
  };
  /** `closed`: it held nothing, so it has ended as well. */
  cancel: { request: Addressed; result: Answer<{ closed: boolean }> };
  close: { request: Addressed; result: { status: "ok" | "no_queue"; more?: boolean } };
  holdings: { request: { cursor: string }; result: { cursor: string; holdings?: string[] } };
};
