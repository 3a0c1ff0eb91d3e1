// The requests and results of lua/scripts/admin.lua.

/** Where the backlog ended when work of several calls began. */
export interface Horizon {
  last: string;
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

type Answer<Extra = unknown, Refusal = never> = { status: "no_queue" | Refusal } | ({ status: "ok" } & Extra);

export type AdminOperations = {
  create: {
    request: { queue: string; identity: string; settings: string; version: number; autoDelete?: true; owner?: string };
    result: Answer;
  };
  configure: { request: { queue: string; settings: string; version: number }; result: Answer };
  delete: {
    request: { queue: string; ifUnused?: boolean; ifEmpty?: boolean };
    result: Answer<{ count: number }, "in_use" | "not_empty">;
  };
  purge: { request: { queue: string; horizon?: Horizon }; result: Answer<{ count: number; horizon?: Horizon }> };
  pause: { request: { queue: string; paused: boolean }; result: Answer };
  remove: { request: { queue: string; ref: string }; result: Answer<unknown, "no_message" | "held"> };
  transfer: {
    request: { queue: string; count: number; facts: TransferFacts; horizon?: Horizon };
    result: Answer<{ count: number; horizon?: Horizon }>;
  };
  addChore: { request: { subject: string; afterMs: number }; result: Answer };
  finishChore: { request: { subject: string; queue?: string; dueAt?: number }; result: Answer };
};
