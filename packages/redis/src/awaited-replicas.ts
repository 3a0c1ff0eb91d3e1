import type { KnownReplicas } from "./known-replicas.js";
import { DEFAULT_MAX_LAG_MS, hasReplicated, type ReplicaReport, replicasOf } from "./replicas.js";
import type { Fields } from "./replies.js";

/** A replica that has loaded its snapshot acknowledges once a second. */
const FIRST_ACKNOWLEDGEMENT_MS = 1500;
const SENTINEL_VIEW_LIFE_MS = 1000;

/** The periods that follow from a node's settings. */
export interface ReplicaTimeouts {
  /** How long a replica that has fallen silent or left is waited for, even though others are in sync. */
  readonly maxLagMs: number;
  /** How long either end of a silent replication link takes to give it up. */
  readonly linkTimeoutMs: number;
  /** How long after losing its link a Cluster's replica may be promoted. Infinity if there is no limit. */
  readonly validityMs: number;
}

/** Redis's defaults stand in for settings that it will not show. */
export function replicaTimeoutsOf(settings: Fields, isCluster: boolean): ReplicaTimeouts {
  const nodeTimeoutMs = Number(settings["cluster-node-timeout"] ?? 15_000);
  const factor = Number(settings["cluster-replica-validity-factor"] ?? 10);
  const pingMs = Number(settings["repl-ping-replica-period"] ?? 10) * 1000;
  return {
    // After the node timeout, a primary that is itself the one cut off stops taking writes.
    maxLagMs: isCluster ? nodeTimeoutMs + 2000 : DEFAULT_MAX_LAG_MS,
    linkTimeoutMs: Number(settings["repl-timeout"] ?? 60) * 1000,
    // Redis takes one node timeout off the age of a replica's data before it applies the factor.
    validityMs: factor === 0 ? Number.POSITIVE_INFINITY : nodeTimeoutMs * (factor + 1) + pingMs,
  };
}

/** Works out, from one reading of a primary after another, which replicas a write must reach before it is confirmed. */
export class AwaitedReplicas {
  /**
   * Those in sync, and those that were a moment ago. One may have left because it is being promoted, and then whatever
   * the old primary confirms without it is lost.
   */
  count = 0;
  /** None is in sync, and the Cluster could still promote one, which would lack whatever is confirmed now. */
  isStaleOnePromotable = false;
  /** One is connected but not in sync, and may begin to acknowledge at any moment. */
  isOneCatchingUp = false;
  private readonly inSyncAt = new Map<string, number>();
  private loadingSince = new Map<string, number>();
  private wasAnyInSync = false;
  /** Since when the deployment has known of more live replicas than are connected. */
  private unlistedSince: number | undefined;
  /** Since when no candidate for promotion has had a working link. */
  private unlinkedSince: number | undefined;

  /** Readings must go on meanwhile, or a replica that returned and left again would seem to have been gone all along. */
  get isTimingAbsence(): boolean {
    return this.unlistedSince !== undefined || this.unlinkedSince !== undefined;
  }

  update(info: Fields, known: KnownReplicas, timeouts: ReplicaTimeouts, now: number = performance.now()): void {
    const listed = replicasOf(info, timeouts.maxLagMs);
    const inSync = listed.filter((replica) => replica.inSync);
    this.isOneCatchingUp = inSync.length < listed.length;
    this.wasAnyInSync ||= inSync.length > 0 && hasReplicated(info);
    for (const { address, lagSeconds } of inSync) this.inSyncAt.set(address, now - lagSeconds * 1000);
    this.timeLoading(listed, now);
    // A Sentinel that stalls in a failover finishes it later, so an absence counts only while the Sentinels vouch for it.
    const vouchedUntil = Math.min(now, known.settledAt + SENTINEL_VIEW_LIFE_MS);
    for (const [address, at] of this.inSyncAt)
      if (vouchedUntil - at >= timeouts.maxLagMs) this.inSyncAt.delete(address);

    // These left before this process looked.
    const unlisted = known.live - listed.length;
    this.unlistedSince = unlisted > 0 ? (this.unlistedSince ?? now) : undefined;
    const justLeft =
      this.unlistedSince !== undefined && vouchedUntil - this.unlistedSince < timeouts.maxLagMs ? unlisted : 0;
    // The map alone would count replicas behind one NAT as one.
    this.count = Math.max(this.inSyncAt.size, inSync.length + justLeft);
    const promotableUntil = this.timeCandidates(listed, known, timeouts, now);
    this.isStaleOnePromotable = inSync.length === 0 && now < promotableUntil;
  }

  /** One that seems to be loading may be done, and so be promoted, with its first acknowledgement still to come. */
  private timeLoading(listed: readonly ReplicaReport[], now: number): void {
    const loading = listed.filter(({ state }) => state === "loading");
    this.loadingSince = new Map(loading.map(({ address }) => [address, this.loadingSince.get(address) ?? now]));
    for (const [address, since] of this.loadingSince) {
      if (now - since < FIRST_ACKNOWLEDGEMENT_MS) this.inSyncAt.set(address, now);
      else this.inSyncAt.delete(address);
    }
  }

  /** Gives the time until which a replica that is not in sync may be promoted. */
  private timeCandidates(
    listed: readonly ReplicaReport[],
    { candidates, heardAt, syncs, restartedMsAgo }: KnownReplicas,
    { linkTimeoutMs, validityMs }: ReplicaTimeouts,
    now: number,
  ): number {
    const isAnyLinked = listed.some(({ state }) => state === "online");
    // Given a validity, Redis promotes no replica before its first sync: a new one, or the primary that this one replaced.
    const mayHaveSynced = this.wasAnyInSync || syncs > listed.length || restartedMsAgo <= validityMs;
    const areAllNew = !isAnyLinked && !mayHaveSynced && listed.length >= candidates;
    const isAnyCandidate = candidates > 0 && !areAllNew;
    this.unlinkedSince = isAnyCandidate && !isAnyLinked ? (this.unlinkedSince ?? now) : undefined;
    if (!isAnyCandidate) return Number.NEGATIVE_INFINITY;
    // A replica's data ages from when it gives the link up, which in a partition takes the link's timeout.
    return Math.min(this.unlinkedSince ?? Number.POSITIVE_INFINITY, heardAt + linkTimeoutMs) + validityMs;
  }
}
