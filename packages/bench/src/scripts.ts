import type { Redis } from "ioredis";
import { sum } from "./statistics.js";

const SCRIPT_STATISTICS = /^cmdstat_(?:eval|evalsha|fcall)(?:_ro)?:calls=(\d+),usec=(\d+)/gm;

export interface ScriptUsage {
  /** Of scripts and of functions. */
  readonly calls: number;
  /** The time in those calls, with the commands that they ran. */
  readonly totalUs: number;
  /** Any command counts here, since each holds Redis up alike. 0 if none reached a millisecond. */
  readonly longestMs: number;
}

async function totals(redis: Redis): Promise<Omit<ScriptUsage, "longestMs">> {
  const lines = [...(await redis.info("commandstats")).matchAll(SCRIPT_STATISTICS)];
  const column = (at: number): number => sum(lines.map((line) => Number(line[at])));
  return { calls: column(1), totalUs: column(2) };
}

/** Returns what gives Redis's work on Lua since now. */
export async function watchScripts(redis: Redis): Promise<() => Promise<ScriptUsage>> {
  await redis.config("SET", "slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000);
  const before = await totals(redis);
  await redis.slowlog("RESET");
  return async () => {
    const entries = (await redis.slowlog("GET", -1)) as [id: number, at: number, us: number][];
    const after = await totals(redis);
    return {
      calls: after.calls - before.calls,
      totalUs: after.totalUs - before.totalUs,
      longestMs: entries.reduce((longest, [, , us]) => Math.max(longest, us / 1000), 0),
    };
  };
}
