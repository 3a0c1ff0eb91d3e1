import type { Redis } from "ioredis";

/** Returns what gives the longest command since now, in milliseconds: 0 if none reached one. */
export async function watchScripts(redis: Redis): Promise<() => Promise<number>> {
  await redis.config("SET", "slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000);
  await redis.slowlog("RESET");
  return async () => {
    const entries = (await redis.slowlog("GET", -1)) as [id: number, at: number, us: number][];
    return entries.reduce((longest, [, , us]) => Math.max(longest, us / 1000), 0);
  };
}
