import type { NodeConnection } from "./node-connection.js";
import { promotionOf } from "./replicas.js";
import { parseInfo } from "./replies.js";

/** A primary's replicas as the Cluster or the Sentinels know them, whether or not they are connected to it. */
export interface KnownReplicas {
  /** How many are not thought to be down. */
  readonly live: number;
  /** How many, live or not, a Cluster may promote by itself. */
  readonly candidates: number;
  /** When the primary last heard from any candidate, by `performance.now`. */
  readonly heardAt: number;
  /** How many syncs the primary has begun since it started. */
  readonly syncs: number;
  /** How long ago it started as a primary, when it may have had replicas already. Infinity if it was promoted since. */
  readonly restartedMsAgo: number;
  /** When a Sentinel last saw no promotion under way. Infinity without Sentinel. */
  readonly settledAt: number;
}

export const NO_KNOWN_REPLICAS: KnownReplicas = {
  live: 0,
  candidates: 0,
  heardAt: 0,
  syncs: 0,
  restartedMsAgo: 0,
  settledAt: Number.POSITIVE_INFINITY,
};

export async function readClusterReplicas(connection: NodeConnection): Promise<KnownReplicas> {
  const [table, server] = await Promise.all([
    connection.call("CLUSTER", ["NODES"]),
    connection.call("INFO", ["server", "stats", "replication"]).then(parseInfo),
  ]);
  const nodes = String(table)
    .trim()
    .split("\n")
    .map((row) => {
      const [id, , flags = "", primaryId, , pongAt] = row.split(" ");
      return { id, flags: flags.split(","), primaryId, pongAt: Number(pongAt) };
    });
  const myId = nodes.find(({ flags }) => flags.includes("myself"))?.id;
  const replicas = nodes.filter(({ primaryId }) => primaryId === myId);
  const candidates = replicas.filter(({ flags }) => !flags.includes("nofailover"));
  const uptimeMs = Number(server.uptime_in_seconds) * 1000;
  // A primary that has restarted may have heard from them just before.
  const silentMs = Math.min(
    uptimeMs,
    ...candidates.map(({ pongAt }) => Number(server.server_time_usec) / 1000 - pongAt),
  );
  return {
    live: replicas.filter(({ flags }) => !flags.includes("fail") && !flags.includes("fail?")).length,
    candidates: candidates.length,
    heardAt: performance.now() - silentMs,
    syncs: Number(server.sync_full) + Number(server.sync_partial_ok),
    restartedMsAgo: promotionOf(server) ? Number.POSITIVE_INFINITY : uptimeMs,
    settledAt: Number.POSITIVE_INFINITY,
  };
}
