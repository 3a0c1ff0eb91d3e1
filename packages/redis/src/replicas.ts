import type { Fields } from "./replies.js";
import type { NodeSettings } from "./settings.js";

const DEFAULT_NODE_TIMEOUT_MS = 15_000;

export interface ReplicaReport {
  readonly address: string;
  /** "online", or a stage of the first sync. */
  readonly state: string;
  readonly lagSeconds: number;
  readonly inSync: boolean;
}

/**
 * How long a silent replica is still waited for. In a Cluster that outlasts the node timeout, after which a primary
 * that is itself the one cut off stops taking writes.
 */
export function maxLagMs(isCluster: boolean, settings: NodeSettings | undefined): number {
  return isCluster ? Number(settings?.values["cluster-node-timeout"] ?? DEFAULT_NODE_TIMEOUT_MS) + 2000 : 5000;
}

export function replicasOf(info: Fields, lagLimitMs: number): ReplicaReport[] {
  const replicas: ReplicaReport[] = [];
  for (let index = 0; info[`slave${index}`]; index++) {
    const fields = new URLSearchParams(info[`slave${index}`]?.replaceAll(",", "&"));
    const state = fields.get("state") ?? "";
    const lagSeconds = Number(fields.get("lag"));
    const inSync = state === "online" && lagSeconds * 1000 < lagLimitMs;
    replicas.push({ address: `${fields.get("ip")}:${fields.get("port")}`, state, lagSeconds, inSync });
  }
  return replicas;
}

/**
 * The replicas that a write must reach. One that has disconnected counts for as long as a silent one would: it may
 * have left because it is being promoted, and then whatever the old primary confirms without it is lost.
 */
export class InSyncReplicas {
  count = 0;
  private readonly lastHeardAt = new Map<string, number>();

  update(replicas: readonly ReplicaReport[], lagLimitMs: number): void {
    const now = performance.now();
    const inSync = replicas.filter((replica) => replica.inSync);
    for (const { address, lagSeconds } of inSync) this.lastHeardAt.set(address, now - lagSeconds * 1000);
    for (const [address, heardAt] of this.lastHeardAt) {
      if (now - heardAt >= lagLimitMs) this.lastHeardAt.delete(address);
    }
    // Replicas behind one NAT may share an address.
    this.count = Math.max(this.lastHeardAt.size, inSync.length);
  }
}

export function describeMissingReplicas(address: string, inSync: number, floor: number): string {
  return (
    `Redis at ${address} has ${inSync} of the ${floor} in-sync replicas required, so confirms are held back. ` +
    "Bring a replica back, or lower the minimum with `mqctl set_durability`."
  );
}
