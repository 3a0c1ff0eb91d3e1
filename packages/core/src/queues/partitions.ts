import { randomInt } from "node:crypto";
import type { Logger } from "../logger.js";
import { randomToken } from "../random.js";
import type { Store } from "../redis/store.js";
import type { Session } from "../session/session.js";
import { Partition } from "./partition.js";

export class Partitions {
  readonly all: readonly Partition[];
  private readonly inUse: number;
  private nextIndex: number;

  constructor(tags: readonly string[], store: Store, session: Session, logger: Logger) {
    this.all = tags.map((tag, index) => new Partition(index, tag, store, session, logger));
    // One primary has nothing to spread over, and one call can serve all the queues of a partition.
    this.inUse = store.kind === "cluster" ? tags.length : 1;
    this.nextIndex = randomInt(tags.length);
  }

  /** New queues go to the partitions in turn. The id begins with the partition's index. */
  newQueueId(): string {
    return `${this.nextIndex++ % this.inUse}.${randomToken()}`;
  }

  of(queueId: string): Partition {
    return this.all[Number.parseInt(queueId, 10)] as Partition;
  }
}
