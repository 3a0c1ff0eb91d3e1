// BullMQ's connections. They never reconnect: the task that owns one starts over instead.
import { once } from "node:events";
import { isIP } from "node:net";
import { WarrenError } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { addressOf, parseRedisUrl, slotOf, type Target } from "@warrenmq/redis";
import { Cluster, Redis, type RedisOptions } from "ioredis";

/** Longer than a BullMQ worker's longest blocking read, which is 10 s. */
const COMMAND_TIMEOUT_MS = 15_000;
const CONNECT_TIMEOUT_MS = 3000;
const REPLICA_TIMEOUT_MS = 2000;
/** A replica reports every second, so one that has been silent for longer than this is not waited for. */
const IN_SYNC_REPLICA = /state=online,offset=\d+,lag=[0-3]\b/g;

export type Client = Redis | Cluster;
type Seeds = Target["seeds"];

/** By URL: the nodes that a Cluster had at the last connection, for when those that the URL names have gone. */
const clusterNodes = new Map<string, Seeds>();

/** Where the URL leads, without its login or options. */
export function describeUrl(url: string): string {
  const { seeds, tls, sentinel, db } = parseRedisUrl(url);
  const path = [sentinel?.masterName, db].filter(Boolean).map((segment) => `/${segment}`);
  return `redis${tls ? "s" : ""}${sentinel ? "+sentinel" : ""}://${seeds.map(addressOf)}${path.join("")}`;
}

function nodeOptions({ seeds, login, db, tls }: Target) {
  return {
    ...login,
    db,
    tls: tls && { ...tls, servername: tls.servername ?? seeds.find(({ host }) => !isIP(host))?.host },
    // A BullMQ queue may live on Redis 5, which has no RESP3.
    protocol: 2,
    connectionName: "warren:bullmq",
    connectTimeout: CONNECT_TIMEOUT_MS,
    commandTimeout: COMMAND_TIMEOUT_MS,
    disconnectTimeout: 0,
    maxRetriesPerRequest: null,
  } satisfies RedisOptions;
}

async function opened<Kind extends Client>(client: Kind, signal: AbortSignal): Promise<Kind> {
  client.on("error", () => undefined);
  try {
    // The "error" event has the cause, where `connect` says only that the connection is closed.
    await Promise.all([once(client, "ready", { signal }), client.connect()]);
    return client;
  } catch (error) {
    client.disconnect();
    throw error;
  }
}

async function reach(target: Target, signal: AbortSignal): Promise<Client> {
  const { seeds, sentinel } = target;
  const options = { ...nodeOptions(target), lazyConnect: true, retryStrategy: null };
  if (sentinel) {
    const viaSentinel = new Redis({
      ...options,
      name: sentinel.masterName,
      sentinels: [...seeds],
      sentinelUsername: sentinel.login.username,
      sentinelPassword: sentinel.login.password,
      sentinelTLS: options.tls,
      enableTLSForSentinelMode: Boolean(options.tls),
      sentinelCommandTimeout: CONNECT_TIMEOUT_MS,
      sentinelRetryStrategy: () => null,
    });
    return opened(viaSentinel, signal);
  }
  let failure: unknown;
  for (const seed of seeds) {
    const node = new Redis({ ...options, ...seed });
    try {
      await opened(node, signal);
      if (!(await node.info("cluster")).includes("cluster_enabled:1")) return node;
    } catch (error) {
      failure = error;
      node.disconnect();
      continue;
    }
    node.disconnect();
    const clusterOptions = { lazyConnect: true, clusterRetryStrategy: null, redisOptions: nodeOptions(target) };
    return opened(new Cluster([...seeds], clusterOptions), signal);
  }
  throw failure;
}

async function ownClusterNodes({ redis }: Broker): Promise<Seeds> {
  if (redis.kind !== "cluster") return [];
  return (await redis.describeNodes()).flatMap(({ address }) => parseRedisUrl(`redis://${address}`).seeds);
}

/** Connects to one node, a Sentinel group or a Cluster, whichever the URL leads to. Without one, to the broker's. */
export async function connect(broker: Broker, otherUrl: string | undefined, signal: AbortSignal): Promise<Client> {
  const url = otherUrl ?? broker.redis.url;
  const target = parseRedisUrl(url);
  const known = otherUrl === undefined ? await ownClusterNodes(broker) : (clusterNodes.get(url) ?? []);
  try {
    const client = await reach({ ...target, seeds: [...known, ...target.seeds] }, signal);
    if (client instanceof Cluster) {
      clusterNodes.set(
        url,
        client.nodes("all").map(({ options }) => ({ host: String(options.host), port: Number(options.port) })),
      );
    }
    return client;
  } catch (error) {
    throw new WarrenError("unavailable", `Redis at ${describeUrl(url)} cannot be used: ${(error as Error).message}`);
  }
}

/**
 * Resolves once the in-sync replicas of the node that holds `key` have all that this client has written to it. As for
 * Warren's own writes, Sentinel needs one at least, because a primary that it has replaced may still take writes.
 */
export async function awaitReplicas(broker: Broker, client: Client, key: string): Promise<void> {
  const node = nodeOf(client, key);
  const floor = node.options.sentinels && broker.redis.durability.minReplicas !== 0 ? 1 : 0;
  const replicas = Math.max((await node.info("replication")).match(IN_SYNC_REPLICA)?.length ?? 0, floor);
  if (replicas > 0 && (await node.wait(replicas, REPLICA_TIMEOUT_MS)) < replicas) {
    throw new Error(`BullMQ's Redis has not copied the jobs to ${replicas} replica(s): check its replicas`);
  }
}

function nodeOf(client: Client, key: string): Redis {
  const node =
    client instanceof Cluster
      ? client.nodes("all").find(({ options }) => `${options.host}:${options.port}` === client.slots[slotOf(key)]?.[0])
      : client;
  if (!node) throw new Error("the Redis Cluster is changing its primaries");
  return node;
}

const historyOf = (info: unknown): string | undefined => /^master_replid:(\w+)/m.exec(String(info))?.[1];

/**
 * For a client of Warren's own Redis: runs `write`, and resolves once that is as safe as a confirmed message. The
 * store waits for the replicas, and an unchanged replication id shows that it waited on the primary that was written to.
 */
export async function writeSafely(
  broker: Broker,
  client: Client,
  key: string,
  write: () => Promise<unknown>,
): Promise<void> {
  const history = historyOf(await nodeOf(client, key).info("replication"));
  await write();
  const [info] = await broker.redis.run(key, { durable: true }, (link) =>
    // WAIT covers only what precedes a write on its own connection.
    Promise.all([link.command("INFO", ["replication"]), link.command("SET", [key, "", "PX", 1000])]),
  );
  if (historyOf(info) !== history) throw new Error("Redis changed its primary while jobs were being added");
}
