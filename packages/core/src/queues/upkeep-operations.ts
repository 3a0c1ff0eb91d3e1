// The requests and results of lua/functions/upkeep.lua.

/** An outbox's entries up to the id `last`. */
export interface Forwarded {
  last: string;
  withBodies: string[];
}

export type UpkeepOperations = {
  /** `chores` alternates subjects and their due times. `outboxes` names those that have entries. */
  tick: { request: object; result: { nextInMs?: number; chores?: string[]; outboxes?: string[]; errors?: string[] } };
  sessions: { request: object; result: { sessions?: string[] } };
  evict: { request: { session: string }; result: { more: boolean } };
  /** Clears what was forwarded first. The envelopes are attached to the reply, and `runs` has their facts as JSON. */
  readOutbox: {
    request: { outbox: string; forwarded?: Forwarded };
    result: { ids?: string[]; runs?: { facts: string; count: number }[]; bodyPrefix: string };
  };
};
