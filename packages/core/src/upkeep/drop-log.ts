import type { Logger } from "@warrenmq/base";
import type { Partitions } from "../partitions/partitions.js";
import type { Letter } from "./addressing.js";

const QUIET_MS = 10_000;

/** Counts each dropped dead letter against the queue that it died in, and says so in the log now and then. */
export class DropLog {
  private readonly loggedQueues = new Set<string>();

  constructor(
    private readonly partitions: Partitions,
    private readonly logger: Logger,
  ) {}

  async record(letters: readonly Letter[]): Promise<void> {
    for (const [id, dropped] of Map.groupBy(letters, ({ entry }) => entry.source.queue)) {
      await this.partitions.of(id).administer({ op: "countDropped", queue: id, count: dropped.length });
      if (this.loggedQueues.has(id)) continue;
      this.loggedQueues.add(id);
      setTimeout(() => this.loggedQueues.delete(id), QUIET_MS).unref();
      const { entry, queues } = dropped[0] as Letter;
      const cause = queues.length === 0 ? "their exchange routes them to no queue" : "a full queue refused them";
      const { vhost, name } = entry.source;
      this.logger.warn({ vhost, queue: name, count: dropped.length }, `Dead letters were dropped: ${cause}`);
    }
  }
}
