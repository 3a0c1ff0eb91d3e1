import { setTimeout as sleep } from "node:timers/promises";
import { eventually, type FaultProxy, type RedisNode } from "@warrenmq/testkit";
import type { Redis, Scene } from "./fault.js";

const MENDING = { timeoutMs: 60_000, intervalMs: 50 };
/** More than heartbeats write between two looks. */
const BUSY_BYTES = 2000;

export function proxyOf(node: RedisNode): FaultProxy {
  return node.proxy as FaultProxy;
}

export async function keysOf(node: RedisNode, type?: string): Promise<string[]> {
  const keys: string[] = [];
  let cursor = "0";
  do {
    const reply = await node.command("SCAN", cursor, "COUNT", 1000, ...(type ? ["TYPE", type] : []));
    const [next, page] = reply as [string, string[]];
    keys.push(...page);
    cursor = next;
  } while (cursor !== "0");
  return keys.sort();
}

async function replicasOf(redis: Redis, primary: RedisNode): Promise<RedisNode[]> {
  const reports = await Promise.all(redis.nodes.map((node) => node.info("replication")));
  return redis.nodes.filter((_, index) => Number(reports[index]?.master_port) === primary.announcedPort);
}

interface Shard {
  readonly primary: RedisNode;
  readonly replicas: RedisNode[];
}

/** A primary that holds data, and its replicas. */
export async function pickShard({ redis, random }: Scene): Promise<Shard> {
  const primaries = await redis.primaries();
  const sizes = await Promise.all(primaries.map((node) => node.command("DBSIZE")));
  const primary = random.pick(primaries.filter((_, index) => Number(sizes[index]) > 0));
  return { primary, replicas: await replicasOf(redis, primary) };
}

/** A primary that is being written to, and its replicas. */
export async function pickBusyShard({ redis, random }: Scene): Promise<Shard> {
  const primaries = await redis.primaries();
  const logBytes = (): Promise<number[]> =>
    Promise.all(primaries.map(async (node) => Number((await node.info("persistence")).aof_current_size)));
  const busy = await eventually(async () => {
    const before = await logBytes();
    await sleep(50);
    const after = await logBytes();
    const grown = primaries.filter((_, index) => Number(after[index]) > Number(before[index]) + BUSY_BYTES);
    return grown.length > 0 && grown;
  }, MENDING);
  const primary = random.pick(busy);
  return { primary, replicas: await replicasOf(redis, primary) };
}

/** Waits until one of `candidates` is a primary, and none of the nodes but `absent` sees the Cluster as down. */
export async function writable(redis: Redis, candidates: readonly RedisNode[], absent?: RedisNode): Promise<void> {
  await eventually(async () => {
    const reports = await Promise.all(candidates.map((node) => node.info("replication")));
    const primary = candidates.find((_, index) => reports[index]?.role === "master");
    if (!primary) return false;
    if (redis.kind === "sentinel") return (await redis.primaryOf("")) === primary;
    if (redis.kind === "single") return true;
    const states = redis.nodes.filter((node) => node !== absent).map((node) => node.command("CLUSTER", "INFO"));
    return (await Promise.all(states)).every((state) => String(state).includes("cluster_state:ok"));
  }, MENDING);
}

/** For each primary, the replication id that it followed before its promotion. All zeros after a restart. */
export type Lineage = ReadonlyMap<RedisNode, string>;

export async function lineageOf(redis: Redis): Promise<Lineage> {
  const read = async (node: RedisNode) => [node, (await node.info("replication")).master_replid2 ?? ""] as const;
  return new Map(await Promise.all((await redis.primaries()).map(read)));
}

export function hasFailedOver(before: Lineage, after: Lineage): boolean {
  return [...before].some(([node, followed]) => {
    const follows = after.get(node);
    return follows === undefined || (follows !== followed && /[^0]/.test(follows));
  });
}

/** Promotes a replica without the primary's consent. */
export async function forceFailover(redis: Redis, replica: RedisNode): Promise<void> {
  if (redis.kind === "cluster") await replica.command("CLUSTER", "FAILOVER", "FORCE");
  if (redis.kind === "sentinel") {
    await eventually(() => redis.sentinels[0].command("SENTINEL", "FAILOVER", redis.masterName), MENDING);
  }
}

/** Waits until the deployment is whole again, so that the next fault is a single one. */
export async function settled(redis: Redis): Promise<void> {
  if (redis.kind === "sentinel") {
    // Sentinel takes about ten seconds to demote a primary that comes back. Doing it sooner only saves time.
    await eventually(async () => {
      const current = await redis.primaryOf("");
      const primaries = await redis.primaries();
      if (!primaries.includes(current)) return false;
      for (const node of primaries) {
        if (node === current) continue;
        await node.command("REPLICAOF", current.host, current.announcedPort);
        await node.command("CONFIG", "REWRITE");
      }
      return true;
    }, MENDING);
  }
  if (redis.kind !== "single") await redis.settled();
}
