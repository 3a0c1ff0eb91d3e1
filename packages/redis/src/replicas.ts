import type { Fields } from "./replies.js";

/** How long a silent replica counts as in sync, outside a Cluster. */
export const DEFAULT_MAX_LAG_MS = 5000;

export interface ReplicaReport {
  readonly address: string;
  /** "online", "loading", or an earlier stage of a full sync. */
  readonly state: string;
  readonly lagSeconds: number;
  readonly inSync: boolean;
}

/** The replicas that INFO REPLICATION lists, with the one rule for which of them are in sync. */
export function replicasOf(info: Fields, maxLagMs: number): ReplicaReport[] {
  const replicas: ReplicaReport[] = [];
  for (let index = 0; info[`slave${index}`]; index++) {
    const fields = new URLSearchParams(info[`slave${index}`]?.replaceAll(",", "&"));
    // Redis calls a replica online once it has the snapshot, though it acknowledges nothing until it has loaded that.
    const isLoading = fields.get("state") === "online" && fields.get("offset") === "0" && hasReplicated(info);
    const state = isLoading ? "loading" : (fields.get("state") ?? "");
    const lagSeconds = Number(fields.get("lag"));
    const inSync = state === "online" && lagSeconds * 1000 < maxLagMs;
    replicas.push({ address: `${fields.get("ip")}:${fields.get("port")}`, state, lagSeconds, inSync });
  }
  return replicas;
}

/** The replication id that a primary followed before its promotion, or "". */
export function promotionOf(info: Fields): string {
  return /[^0]/.test(info.master_replid2 ?? "") ? (info.master_replid2 as string) : "";
}

/** Until the primary has sent its replicas something, one that is loading looks like one that is in sync. */
export function hasReplicated(info: Fields): boolean {
  return info.master_repl_offset !== "0";
}
