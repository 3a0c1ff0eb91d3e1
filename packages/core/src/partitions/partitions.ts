import { randomInt } from "node:crypto";
import { type Logger, randomToken } from "@warrenmq/base";
import type { RedisClient } from "@warrenmq/redis";
import type { Session } from "../session/session.js";
import { Partition } from "./partition.js";

/**
 * One call serves all the queues of a partition, so fewer partitions cost less. But a partition is the least that a
 * Cluster can move, so this is also how many times it can grow before the queues that exist stop spreading.
 */
const IN_USE_PER_PRIMARY = 4;

export class Partitions {
  /** Each is made on first use, since most processes use one or a few. */
  private readonly byIndex = new Map<number, Partition>();
  private placed = randomInt(2 ** 30);

  constructor(
    private readonly tags: readonly string[],
    private readonly redis: RedisClient,
    private readonly session: Session,
    private readonly logger: Logger,
  ) {}

  get all(): Partition[] {
    return this.tags.map((_, index) => this.at(index));
  }

  get opened(): Iterable<Partition> {
    return this.byIndex.values();
  }

  at(index: number): Partition {
    let partition = this.byIndex.get(index);
    if (!partition) {
      partition = new Partition(index, this.tags[index] as string, this.redis, this.session, this.logger);
      this.byIndex.set(index, partition);
    }
    return partition;
  }

  /** The id begins with the partition's index. */
  newQueueId(): string {
    return `${this.redis.kind === "cluster" ? this.nextInCluster() : 0}.${randomToken()}`;
  }

  of(queueId: string): Partition {
    return this.at(Number.parseInt(queueId, 10));
  }

  /** The primaries take turns, and each uses a few partitions that lie evenly over its slots. */
  private nextInCluster(): number {
    const groups = this.redis.groupByPrimary(this.all, ({ keys }) => keys.gate);
    const turn = this.placed++;
    const group = groups[turn % groups.length] as Partition[];
    const step = Math.floor(turn / groups.length) % IN_USE_PER_PRIMARY;
    return (group[Math.floor(((step + 0.5) * group.length) / IN_USE_PER_PRIMARY)] as Partition).index;
  }
}
