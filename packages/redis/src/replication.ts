import { AwaitedReplicas, replicaTimeoutsOf } from "./awaited-replicas.js";
import { fewestReplicas, waitsForReplicas } from "./durability.js";
import { NO_KNOWN_REPLICAS, readClusterReplicas } from "./known-replicas.js";
import type { PrimaryLink } from "./link.js";
import type { NodeConnection } from "./node-connection.js";
import type { PrimaryContext } from "./primary.js";
import type { Reading } from "./reading.js";
import { type Fields, parseInfo } from "./replies.js";

const WAIT_ROUND_MS = 100;
const CLUSTER_NODES_MAX_AGE_MS = 2000;

/** Holds the writes on one primary's durable link back until its replicas have them. */
export class Replication {
  private readonly awaited = new AwaitedReplicas();
  private known = NO_KNOWN_REPLICAS;
  private timeouts = replicaTimeoutsOf({}, false);
  private knownAt = Number.NEGATIVE_INFINITY;
  /** The last call on the link that enough replicas have acknowledged. */
  private replicatedUpTo = 0;
  private round: Promise<void> | undefined;

  constructor(
    private readonly address: string,
    private readonly context: PrimaryContext,
    /** Calls `update`. */
    private readonly info: Reading,
  ) {}

  /** How many replicas must acknowledge a write. */
  get needed(): number {
    return Math.max(this.awaited.count, this.fewest);
  }

  /** Whether INFO must be read even while nobody writes. */
  get isWatching(): boolean {
    return this.awaited.isTimingAbsence;
  }

  /** Call just before writing to `link`: WAIT then goes out in the same write, which spares a round trip. */
  anticipate(link: PrimaryLink): void {
    if (this.round || this.needed === 0) return;
    queueMicrotask(() => this.joinRound(link).catch(() => {}));
  }

  /** Resolves once the replicas hold what `link` has had answered, or `call` has given up. Nothing to await if none. */
  wait(link: PrimaryLink, call: { readonly isOver: boolean }): Promise<void> | undefined {
    if (this.needed === 0 && !this.awaited.isOneCatchingUp && this.info.isFresh()) return undefined;
    return this.waitUpTo(link.lastAnswered, link, call);
  }

  /** The next link numbers its calls from 1 again. */
  reset(): void {
    this.replicatedUpTo = 0;
  }

  async update(connection: NodeConnection, info: Fields, settings: Fields): Promise<void> {
    const isCluster = this.context.kind === "cluster";
    if (!isCluster) {
      this.known = this.context.replicasKnownToSentinel();
    } else if (this.isDoubtful(info) || performance.now() - this.knownAt > CLUSTER_NODES_MAX_AGE_MS) {
      this.known = await readClusterReplicas(connection);
      this.knownAt = performance.now();
    }
    this.timeouts = replicaTimeoutsOf(settings, isCluster);
    this.awaited.update(info, this.known, this.timeouts);
    if (this.awaited.count >= this.fewest) this.context.alarms.clear(this.address, "replicas");
  }

  /** The Cluster's account is read again as soon as it holds writes back, or differs from the primary's. */
  private isDoubtful(info: Fields): boolean {
    return this.awaited.isStaleOnePromotable || Number(info.connected_slaves) !== this.known.live;
  }

  /** A minimum that the operator has set, even 0, stands in place of waiting for a replica that may be promoted. */
  private get fewest(): number {
    const durability = this.context.durability();
    if (!waitsForReplicas(durability)) return 0;
    if (this.awaited.isStaleOnePromotable && durability.minReplicas === undefined) return 1;
    return fewestReplicas(durability, this.context.kind);
  }

  private async waitUpTo(upTo: number, link: PrimaryLink, call: { readonly isOver: boolean }): Promise<void> {
    while (!call.isOver) {
      if (link.connection.failure) throw link.connection.failure;
      if (this.replicatedUpTo >= upTo) return;
      await this.joinRound(link);
    }
  }

  private joinRound(link: PrimaryLink): Promise<void> {
    this.round ??= this.waitOnce(link).finally(() => {
      this.round = undefined;
    });
    return this.round;
  }

  /** One short WAIT, shared by every call that was sent before it. */
  private async waitOnce(link: PrimaryLink): Promise<void> {
    // Replicas that went missing while the primary was frozen get one more round, in which it learns of its successor.
    const neededBefore = this.needed;
    const upToBefore = link.lastSent;
    if (!this.info.isFresh()) await this.info.renew();
    const needed = Math.max(neededBefore, this.needed);
    const upTo = needed === 0 ? upToBefore : link.lastSent;
    const isAcknowledged = await this.askReplicas(link.connection, needed);
    if (link.connection.failure) throw link.connection.failure;
    if (isAcknowledged) {
      this.replicatedUpTo = upTo;
      return;
    }
    this.context.refreshSlotMap();
    await this.info.renew();
    if (this.awaited.count < this.fewest && !link.connection.failure) {
      this.context.alarms.raise(this.address, "replicas", this.describeShortfall());
    }
  }

  private async askReplicas(connection: NodeConnection, needed: number): Promise<boolean> {
    try {
      const [acknowledged, info] = await Promise.all([
        needed > 0 ? connection.call("WAIT", [needed, WAIT_ROUND_MS]) : 0,
        // One that has just caught up must be waited for too. WAIT only counts, so it could even stand in for another.
        this.awaited.isOneCatchingUp && connection.call("INFO", ["replication"]),
      ]);
      if (info) this.awaited.update(parseInfo(info), this.known, this.timeouts);
      return Number(acknowledged) >= Math.max(needed, this.needed);
    } catch (error) {
      throw connection.drop(`failed WAIT: ${(error as Error).message}`);
    }
  }

  private describeShortfall(): string {
    const fewest = fewestReplicas(this.context.durability(), this.context.kind);
    if (fewest === 0) return `Redis at ${this.address} has ${STALE_REPLICA.cause}. ${STALE_REPLICA.remedy}`;
    return (
      `Redis at ${this.address} has ${this.awaited.count} of the ${fewest} in-sync replicas required, so confirms are ` +
      "held back. Bring a replica back, or lower the minimum with `mqctl set_durability`."
    );
  }
}

export const STALE_REPLICA = {
  cause: "no replica in sync, and one that the Cluster could still promote, so confirms are held back",
  remedy:
    "Bring the replica back or add another. If it is gone for good, run CLUSTER FORGET with its id on every node. " +
    "`mqctl set_durability --min-replicas 0` confirms without it, and its promotion then loses those messages.",
};
