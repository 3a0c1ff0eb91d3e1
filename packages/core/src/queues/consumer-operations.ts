// The requests and results of lua/functions/consume.lua. Lua cannot write an empty list, so those are left out.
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

export interface PendingPage {
  refs?: string[];
  cursor?: PendingCursor;
}

/** What a subscription must know to read ahead without starting a message that has expired. */
export interface ReadAheadTerms {
  /** Redis's clock, in milliseconds since 1970. */
  now: number;
  messageTtlMs?: number;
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
      /** It enforces the timeout on each job itself, so it is ended only if it also stops calling `settle`. */
      timesJobs?: true;
      retry?: RetryPolicy;
      /** JSON for listings. */
      info: string;
    };
    result: Answer;
  };
  settle: {
    /** `readAhead`: credit beyond the prefetch. Even as 0, it says that some of what is held may not have started. */
    request: Addressed & Settlements & { prefetch: number; readAhead?: number; freed: number; isolated?: string };
    /**
     * `acksAwaited`: other messages of this queue wait for acks, whatever credit there is.
     * `readAhead`: left out if the queue's rules forbid it.
     */
    result: Answer<{ acksAwaited?: true; readAhead?: ReadAheadTerms }>;
  };
  pull: { request: Addressed; result: Answer<{ outcome: "delivered" | "empty" | "again"; ready: number }> };
  /** `ifInEpoch`: refused unless `epoch` is the current one already. */
  reset: { request: Addressed & { epoch: number; ifInEpoch?: true }; result: Answer };
  pending: {
    request: Addressed & { cursor?: PendingCursor };
    result: Answer<PendingPage>;
  };
  /** `closed`: it held nothing, so it has ended as well. */
  cancel: { request: Addressed; result: Answer<{ closed: boolean }> };
  close: { request: Addressed; result: { status: "ok" | "no_queue"; more?: boolean } };
  holdings: { request: { cursor: string }; result: { cursor: string; holdings?: string[] } };
};
