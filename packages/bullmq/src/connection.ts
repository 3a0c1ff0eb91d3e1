// BullMQ's connections. They never reconnect: the task that owns one starts over instead.
import { once } from "node:events";
import { isIP } from "node:net";
import { addressOf, parseRedisUrl, slotOf, type Target, WarrenError } from "@warrenmq/core";
import { Cluster, Redis, type RedisOptions } from "ioredis";

/** Longer than a BullMQ worker's longest blocking read, which is 10 s. */
const COMMAND_TIMEOUT_MS = 15_000;
const CONNECT_TIMEOUT_MS = 3000;
const REPLICA_TIMEOUT_MS = 2000;
/** A replica reports every second, so one that has been silent for longer than this is not waited for. */
const IN_SYNC_REPLICA = /state=online,offset=\d+,lag=[0-3]\b/g;

export type Client = Redis | Cluster;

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

/** Connects to one node, a Sentinel group or a Cluster, whichever the URL leads to. */
export async function connect(url: string, signal: AbortSignal): Promise<Client> {
  const target = parseRedisUrl(url);
  try {
    return await reach(target, signal);
  } catch (error) {
    throw new WarrenError("unavailable", `Redis at ${describeUrl(url)} cannot be used: ${(error as Error).message}`);
  }
}

/** Resolves once the in-sync replicas of the node that holds `key` have all that this client has written to it. */
export async function awaitReplicas(client: Client, key: string): Promise<void> {
  const node =
    client instanceof Cluster
      ? client.nodes("all").find(({ options }) => `${options.host}:${options.port}` === client.slots[slotOf(key)]?.[0])
      : client;
  if (!node) throw new Error("the Redis Cluster is changing its primaries");
  const replicas = (await node.info("replication")).match(IN_SYNC_REPLICA)?.length ?? 0;
  if (replicas > 0 && (await node.wait(replicas, REPLICA_TIMEOUT_MS)) < replicas) {
    throw new Error("a Redis replica has not acknowledged the jobs");
  }
}
