// The requests and results of lua/functions/admin.lua.

/** Where the backlog ended when work of several calls began. */
export interface Horizon {
  time: number;
  serial: number;
  delayedCursor?: string;
}

/** What a chore is about: one queue, or without one, all of the vhost's. It is stored as JSON. */
export interface Subject {
  vhost: string;
  name?: string;
  queue?: string;
}

/** Where a moved message goes: to the named queue, or with `replay` to the one that it last died in. */
export interface TransferFacts {
  reason: "moved";
  queue?: string;
  replay?: true;
}

/** What went with a deleted queue. `deadLetters` were waiting for a target to take them. */
export type LostMessages = Record<"ready" | "unacked" | "delayed" | "retrying" | "deadLetters", number>;

export interface DeleteConditions {
  readonly ifUnused?: boolean;
  readonly ifEmpty?: boolean;
  /** Whether unacknowledged messages count for `ifEmpty`. In AMQP they do not. */
  readonly countsUnacked?: boolean;
}

type Answer<Extra = unknown, Refusal = never> = { status: "no_queue" | Refusal } | ({ status: "ok" } & Extra);

export type AdminOperations = {
  create: {
    request: { queue: string; identity: string; settings: string; version: number; autoDelete?: true; owner?: string };
    result: Answer;
  };
  configure: { request: { queue: string; settings: string; version: number }; result: Answer };
  delete: {
    request: { queue: string } & DeleteConditions;
    result: Answer<{ lost: LostMessages }, "in_use" | "not_empty">;
  };
  purge: { request: { queue: string; horizon?: Horizon }; result: Answer<{ count: number; horizon?: Horizon }> };
  pause: { request: { queue: string; paused: boolean }; result: Answer };
  skipDelays: { request: { queue: string }; result: Answer };
  cancelDelayed: {
    request: { queue: string; messageId: string; cursor: string };
    result: Answer<{ count: number; cursor?: string }>;
  };
  remove: { request: { queue: string; ref: string }; result: Answer<unknown, "no_message" | "already_due" | "held"> };
  /** Whatever is enqueued after this is later than `time`. */
  seal: { request: { queue: string }; result: Answer<{ time: number }> };
  /** `seen`: how many of the refs the call got through. */
  transfer: {
    request: { queue: string; refs: string[]; facts: TransferFacts };
    result: Answer<{ count: number; seen: number }>;
  };
  countDropped: { request: { queue: string; count: number }; result: Answer };
  addChore: { request: { subject: string; afterMs: number }; result: Answer };
  finishChore: { request: { subject: string; queue?: string; dueAt?: number }; result: Answer };
};
