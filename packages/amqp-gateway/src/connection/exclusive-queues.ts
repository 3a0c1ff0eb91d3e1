import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "@warrenmq/base";
import type { QueueDefinition, Vhost } from "@warrenmq/core";

const FEWEST_TO_PRUNE = 64;
const RETRY_MS = 1000;

/** The names under which a connection may own a queue. */
export class ExclusiveQueues {
  private names = new Set<string>();
  private pruneAt: number = FEWEST_TO_PRUNE;

  constructor(
    private readonly vhost: Vhost,
    private readonly owner: string,
  ) {}

  add(name: string): void {
    if (this.names.size >= this.pruneAt) {
      this.names = new Set(this.owned().map((queue) => queue.name));
      this.pruneAt = Math.max(FEWEST_TO_PRUNE, this.names.size * 2);
    }
    this.names.add(name);
  }

  /** Outlasts a Redis outage, since nobody else will delete them while this process lives. */
  async deleteAll(): Promise<void> {
    while (this.names.size > 0) {
      try {
        await this.vhost.refresh();
        await Promise.all(this.owned().map((queue) => this.vhost.queues.destroy(queue)));
        return;
      } catch (error) {
        if (hasCode(error, "closed")) return;
        this.vhost.logger.warn({ err: error }, "Could not delete a closed connection's exclusive queues; trying again");
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  private owned(): QueueDefinition[] {
    const queues = [...this.names].flatMap((name) => this.vhost.definitions.queues.get(name) ?? []);
    return queues.filter((queue) => queue.owner === this.owner);
  }
}
