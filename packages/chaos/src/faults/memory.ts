import { setTimeout as sleep } from "node:timers/promises";
import { eventually, type RedisNode } from "@warrenmq/testkit";
import { MEGABYTE } from "../memory.js";
import type { Fault, Scene } from "./fault.js";

/** How far below its watermark a Redis that is to be filled starts. */
const ROOM_BYTES = 4 * MEGABYTE;
/** Fills that room in a second, with what consumers can drain. */
const FLOOD = { role: "publisher", protocol: "sdk", server: 0, rate: 500, bodyBytes: 10_000 } as const;
const WATERMARK = 0.8;
const MAX_OVERSHOOT = 1.1;

async function usedBytes(node: RedisNode): Promise<number> {
  const info = await node.info("memory");
  return Number(info.used_memory) - Number(info.mem_not_counted_for_evict);
}

/** Freezes the consumers and limits each primary. Publishers must stop, and a new consumer must still be served. */
async function fill(
  { redis, cast, random, episode }: Scene,
  limitFor: (usedBytes: number, primaries: number) => number,
): Promise<() => Promise<void>> {
  const flood = await cast.add(FLOOD);
  const consumers = cast.actors("consumer");
  for (const { child } of consumers) child.kill("SIGSTOP");
  const { confirmed } = flood.progress;
  await eventually(() => flood.progress.confirmed > confirmed + 100);
  const primaries = await redis.primaries();
  for (const node of primaries) {
    await node.command("CONFIG", "SET", "maxmemory", Math.round(limitFor(await usedBytes(node), primaries.length)));
  }
  const isBlocked = async (): Promise<boolean> => {
    const before = cast.confirmed;
    await sleep(500);
    return cast.confirmed - before < 50;
  };
  await eventually(isBlocked, { timeoutMs: 30_000 }).catch(() => cast.incidents.push("publishers were not blocked"));
  await cast.kill(flood);

  const replaced = random.pick(consumers);
  episode.victims.push(replaced.id);
  const newcomer = await cast.replace(replaced);
  await eventually(() => newcomer.progress.delivered > 0).catch(() =>
    cast.incidents.push("a new consumer got nothing from a full Redis"),
  );
  for (const { child } of consumers) child.kill("SIGCONT");
  return async () => {
    for (const node of primaries) await node.command("CONFIG", "SET", "maxmemory", 0);
  };
}

async function checkOvershoot({ redis, cast }: Scene): Promise<void> {
  for (const node of await redis.primaries()) {
    const limit = Number((await node.info("memory")).maxmemory);
    const share = (await usedBytes(node)) / limit;
    if (limit > 0 && share > MAX_OVERSHOOT) cast.incidents.push(`Redis grew to ${share.toFixed(2)} times its limit`);
  }
}

export const MEMORY_FAULTS: readonly Fault[] = [
  {
    // Draining alone must let publishers go on.
    name: "fill Redis",
    async inject(scene) {
      const lift = await fill(scene, (used, primaries) => (used + ROOM_BYTES / primaries) / WATERMARK);
      await Promise.all([checkOvershoot(scene), scene.resumed()]);
      await lift();
    },
  },
  {
    // Redis itself now refuses writes, in the middle of whatever is under way.
    name: "fill Redis past its limit",
    async inject(scene) {
      const lift = await fill(scene, (used) => used * 0.95);
      await sleep(scene.random.between(100, 500));
      await lift();
      await scene.resumed();
    },
  },
];
