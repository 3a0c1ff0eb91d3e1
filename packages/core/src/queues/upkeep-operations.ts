// The requests and results of lua/scripts/upkeep.lua.

export type UpkeepOperations = {
  /** `chores` alternates subjects and their due times. */
  tick: { request: object; result: { nextInMs?: number; chores?: string[]; outbox: number } };
  sessions: { request: object; result: { sessions?: string[] } };
  evict: { request: { session: string }; result: { more: boolean } };
  /** Each entry's facts and envelope are attached to the reply, in turn. */
  readOutbox: { request: object; result: { ids?: string[]; bodyPrefix: string } };
  clearOutbox: { request: { last: string; withBodies: string[] }; result: { left: number } };
};
