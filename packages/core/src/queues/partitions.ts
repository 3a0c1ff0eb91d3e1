import { randomInt } from "node:crypto";
import type { Logger } from "../logger.js";
import { randomToken } from "../random.js";
import type { Store } from "../redis/store.js";
import type { Session } from "../session/session.js";
import { Partition } from "./partition.js";

/**
 * One call serves all the queues of a partition, so fewer partitions cost less. But a partition is the least that a
 * Cluster can move, so this is also how many times it can grow before the queues that exist stop spreading.
 */
const IN_USE_PER_PRIMARY = 4;

export class Partitions {
  readonly all: readonly Partition[];
  private placed: number;

  constructor(
    tags: readonly string[],
    private readonly store: Store,
    session: Session,
    logger: Logger,
  ) {
    this.all = tags.map((tag, index) => new Partition(index, tag, store, session, logger));
    this.placed = randomInt(2 ** 30);
  }

  /** The id begins with the partition's index. */
  newQueueId(): string {
    return `${this.store.kind === "cluster" ? this.nextInCluster() : 0}.${randomToken()}`;
  }

  of(queueId: string): Partition {
    return this.all[Number.parseInt(queueId, 10)] as Partition;
  }

  /** The primaries take turns, and each uses a few partitions that lie evenly over its slots. */
  private nextInCluster(): number {
    const groups = this.store.groupByPrimary(this.all, ({ keys }) => keys.gate);
    const turn = this.placed++;
    const group = groups[turn % groups.length] as Partition[];
    const step = Math.floor(turn / groups.length) % IN_USE_PER_PRIMARY;
    return (group[Math.floor(((step + 0.5) * group.length) / IN_USE_PER_PRIMARY)] as Partition).index;
  }
}
