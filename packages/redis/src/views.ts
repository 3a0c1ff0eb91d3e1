import type { NodeConnection } from "./node-connection.js";
import { type Fields, parseInfo, parsePairs } from "./replies.js";
import { SLOT_COUNT } from "./slots.js";
import type { Endpoint } from "./url.js";

/** One node's opinion of who serves what. */
export interface View {
  /** Rises with each failover, so a node that has missed one shows a lower number. */
  readonly epoch: number;
  /** False if the node knows that something is amiss, as one that is cut off does. */
  readonly isHealthy: boolean;
  readonly ranges: readonly { readonly first: number; readonly last: number; readonly primary: Endpoint }[];
  /** Others that can be asked. */
  readonly peers: readonly Endpoint[];
  /** From a Sentinel: how many replicas it last saw following the primary. */
  readonly liveReplicas?: number;
  /** From a Sentinel: it sees no sign that a replica is being promoted. */
  readonly isSettled?: boolean;
}

/** Asks one node, a Cluster member or a Sentinel, for its view. */
export type ViewQuery = (connection: NodeConnection, asked: Endpoint) => Promise<View>;

export function viewOfOne(primary: Endpoint): View {
  return { epoch: 0, isHealthy: true, ranges: [{ first: 0, last: SLOT_COUNT - 1, primary }], peers: [] };
}

type SlotsNode = [host: Buffer | null, port: number];
type SlotsRow = [first: number, last: number, primary: SlotsNode, ...replicas: SlotsNode[]];

export const askClusterNode: ViewQuery = async (connection, asked) => {
  const [state, slots] = await Promise.all([
    connection.call("CLUSTER", ["INFO"]),
    connection.call("CLUSTER", ["SLOTS"]),
  ]);
  const info = parseInfo(state);
  const rows = slots as SlotsRow[];
  // No host means "where you reached me".
  const endpointOf = ([host, port]: SlotsNode): Endpoint => ({ host: host?.toString() || asked.host, port });
  return {
    epoch: Number(info.cluster_current_epoch),
    isHealthy: info.cluster_state === "ok",
    ranges: rows.map(([first, last, primary]) => ({ first, last, primary: endpointOf(primary) })),
    peers: rows.flatMap(([, , ...nodes]) => nodes.map(endpointOf)),
  };
};

export function askSentinel(masterName: string): ViewQuery {
  return async (connection) => {
    const ask = (subcommand: string): Promise<unknown> => connection.call("SENTINEL", [subcommand, masterName]);
    // During a failover only GET-MASTER-ADDR-BY-NAME names the promoted replica.
    const [master, address, others, replicas] = await Promise.all([
      ask("MASTER"),
      ask("GET-MASTER-ADDR-BY-NAME"),
      ask("SENTINELS"),
      // A login may be allowed only the other three.
      ask("REPLICAS").catch(() => []),
    ]).catch((error: Error) => {
      if (!error.message.includes("No such master")) throw error;
      throw connection.drop(`is a Sentinel that monitors no master named "${masterName}"`, true);
    });
    const [host, port] = address as Buffer[];
    const primary = { host: String(host), port: Number(String(port)) };
    const isLive = (replica: Fields): boolean =>
      replica["master-link-status"] === "ok" &&
      !/down|disconnected/.test(replica.flags ?? "") &&
      !(replica.ip === primary.host && Number(replica.port) === primary.port);
    const isPromoted = (replica: Fields): boolean =>
      replica["role-reported"] === "master" && !replica.flags?.includes("down");
    const [state, listed] = [parsePairs(master), (replicas as unknown[]).map(parsePairs)];
    return {
      ...viewOfOne(primary),
      liveReplicas: listed.filter(isLive).length,
      isSettled: !state.flags?.includes("failover_in_progress") && !listed.some(isPromoted),
      epoch: Number(state["config-epoch"]),
      peers: (others as unknown[]).map(parsePairs).map((peer) => ({ host: String(peer.ip), port: Number(peer.port) })),
    };
  };
}
