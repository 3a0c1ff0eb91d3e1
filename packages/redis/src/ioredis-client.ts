// Plain ioredis clients, for a library that takes one. They never reconnect: their owner starts over instead.
// This is an entry of its own, so that the SDK does not load ioredis.
import { once } from "node:events";
import type { Socket } from "node:net";
import { WarrenError } from "@warrenmq/base";
import { AbstractConnector, Cluster, Redis, type RedisOptions } from "ioredis";
import { replicaTimeoutsOf } from "./awaited-replicas.js";
import type { RedisClient } from "./client.js";
import { replicasOf } from "./replicas.js";
import { parseInfo } from "./replies.js";
import { slotOf } from "./slots.js";
import { openSocket } from "./socket.js";
import { describeUrl, type Endpoint, parseRedisUrl, type Target } from "./url.js";

/** Longer than a BullMQ worker's longest blocking read, which is 10 s. */
const COMMAND_TIMEOUT_MS = 15_000;
const CONNECT_TIMEOUT_MS = 3000;
const REPLICA_TIMEOUT_MS = 2000;

export interface IoredisClient {
  readonly client: Redis | Cluster;
  /** Runs `write`, and resolves once the in-sync replicas have it. `key` is a spare key in the slot that it writes to. */
  writeReplicated(key: string, write: () => Promise<unknown>): Promise<void>;
}

/** By URL: the nodes that a Cluster had at the last connection, for when those that the URL names have gone. */
const clusterNodes = new Map<string, Endpoint[]>();

/** Connects to one node, a Sentinel group or a Cluster, whichever `otherUrl` leads to. Without it, to `own`. */
export async function openIoredis(
  own: RedisClient,
  otherUrl: string | undefined,
  signal: AbortSignal,
): Promise<IoredisClient> {
  const url = otherUrl ?? own.url;
  const target = parseRedisUrl(url);
  const known = otherUrl === undefined ? await clusterNodesOf(own) : (clusterNodes.get(url) ?? []);
  const client = await reach(target, [...known, ...target.seeds], signal).catch((error: Error) => {
    throw new WarrenError("unavailable", `Redis at ${describeUrl(url)} cannot be used: ${error.message}`);
  });
  if (client instanceof Cluster) clusterNodes.set(url, client.nodes("all").map(endpointOf));
  return {
    client,
    async writeReplicated(key, write) {
      const node = nodeOf(client, key);
      if (otherUrl === undefined) return writeThrough(own, node, key, write);
      await write();
      // A primary that Sentinel has replaced may still take writes.
      const floor = target.sentinel && own.durability.minReplicas !== 0 ? 1 : 0;
      return awaitReplicas(node, client.isCluster, floor);
    },
  };
}

async function clusterNodesOf(own: RedisClient): Promise<Endpoint[]> {
  if (own.kind !== "cluster") return [];
  return (await own.describeNodes()).flatMap(({ address }) => parseRedisUrl(`redis://${address}`).seeds);
}

function endpointOf({ options }: { options: RedisOptions }): Endpoint {
  return { host: String(options.host), port: Number(options.port) };
}

function nodeOptions(target: Target) {
  // ioredis would give every node the same TLS server name.
  class Connector extends AbstractConnector {
    constructor(readonly options: unknown) {
      super(0);
    }

    async connect(): Promise<Socket> {
      this.stream = openSocket(endpointOf(this as { options: RedisOptions }), target);
      return this.stream as Socket;
    }
  }
  return {
    Connector,
    tls: target.tls && {},
    // Someone else's Redis may be version 5, which has no RESP3.
    protocol: 2,
    connectionName: "warren:bullmq",
    lazyConnect: true,
    connectTimeout: CONNECT_TIMEOUT_MS,
    commandTimeout: COMMAND_TIMEOUT_MS,
    maxRetriesPerRequest: null,
  } satisfies RedisOptions;
}

async function reach(target: Target, seeds: Endpoint[], signal: AbortSignal): Promise<Redis | Cluster> {
  const { login, db, sentinel } = target;
  const redisOptions = { ...nodeOptions(target), ...login, db };
  const open = async <Client extends Redis | Cluster>(client: Client): Promise<Client> => {
    client.on("error", () => undefined);
    opened.add(client);
    // The "error" event has the cause, where `connect` says only that the connection is closed.
    const ready = Promise.all([once(client, "ready", { signal }), client.connect()]);
    // ioredis ends its connection to a Cluster whose state is "fail", and leaves `connect` pending for good.
    const isReady = await Promise.race([ready, once(client, "end").then(() => false)]);
    if (!isReady) throw new Error("it is not ready to serve");
    return client;
  };
  const viaSentinel = async (seed: Endpoint, { masterName, login }: NonNullable<Target["sentinel"]>) => {
    const options = { ...nodeOptions(target), ...login, ...seed, commandTimeout: CONNECT_TIMEOUT_MS };
    const asked = await open(new Redis({ ...options, retryStrategy: null }));
    const address = (await asked.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterName)) as string[] | null;
    if (!address) throw new Error(`no Sentinel monitors a master named "${masterName}"`);
    return { host: String(address[0]), port: Number(address[1]) };
  };
  const opened = new Set<Redis | Cluster>();
  let failure: unknown;
  for (const seed of seeds) {
    try {
      const endpoint = sentinel ? await viaSentinel(seed, sentinel) : seed;
      const node = await open(new Redis({ ...redisOptions, ...endpoint, retryStrategy: null }));
      const { cluster_enabled, role } = parseInfo(await node.info());
      if (cluster_enabled !== "1" && role !== "master") throw new Error("it is a replica");
      // A node's certificate may be for its name, so ioredis must not swap that for an IP address.
      const dnsLookup = (host: string, found: (error: null, host: string) => void): void => found(null, host);
      const clusterOptions = { lazyConnect: true, clusterRetryStrategy: null, dnsLookup, redisOptions };
      const client = cluster_enabled === "1" ? await open(new Cluster(seeds, clusterOptions)) : node;
      opened.delete(client);
      return client;
    } catch (error) {
      failure = error;
    } finally {
      for (const client of opened) client.disconnect();
      opened.clear();
    }
  }
  throw failure;
}

function nodeOf(client: Redis | Cluster, key: string): Redis {
  const node =
    client instanceof Cluster
      ? client.nodes("all").find(({ options }) => `${options.host}:${options.port}` === client.slots[slotOf(key)]?.[0])
      : client;
  if (!node) throw new Error("the Redis Cluster is changing its primaries");
  return node;
}

async function awaitReplicas(node: Redis, isCluster: boolean, floor: number): Promise<void> {
  const replicas = replicasOf(parseInfo(await node.info("replication")), replicaTimeoutsOf({}, isCluster).maxLagMs);
  const needed = Math.max(replicas.filter(({ inSync }) => inSync).length, floor);
  if (needed > 0 && (await node.wait(needed, REPLICA_TIMEOUT_MS)) < needed) {
    throw new Error(`Redis has not copied a write to ${needed} replica(s): check its replicas`);
  }
}

/** `own` waits for the replicas, and an unchanged replication id shows that it waited on the primary written to. */
async function writeThrough(own: RedisClient, node: Redis, key: string, write: () => Promise<unknown>): Promise<void> {
  const before = parseInfo(await node.info("replication"));
  await write();
  const [after] = await own.run(key, { durable: true }, (link) =>
    // WAIT covers only what precedes a write on its own connection.
    Promise.all([link.command("INFO", ["replication"]), link.command("SET", [key, "", "PX", 1000])]),
  );
  if (parseInfo(after).master_replid !== before.master_replid) throw new Error("Redis changed its primary in a write");
}
