import { Batcher } from "../batcher.js";
import type { Partition } from "../partitions/partition.js";
import type { SessionRegistry } from "../session/registry.js";

/** Clears away what ended sessions left in the partitions. */
export class Evictor {
  private readonly listings: Batcher<undefined, ReadonlyMap<string, unknown>>;

  constructor(registry: SessionRegistry) {
    this.listings = new Batcher<undefined, ReadonlyMap<string, unknown>>(Number.POSITIVE_INFINITY, async (waiters) => {
      const alive = await registry.list();
      return waiters.map(() => alive);
    });
  }

  /** A session joins the registry before it takes anything, and the registry is read last, so a missing one has ended. */
  async sweep(partition: Partition): Promise<void> {
    const { sessions } = (await partition.upkeep({ op: "sessions" })).result;
    if (!sessions) return;
    const alive = await this.listings.add(undefined);
    for (const session of sessions.filter((id) => !alive.has(id))) {
      for (let more = true; more; ) more = (await partition.upkeep({ op: "evict", session })).result.more;
    }
  }
}
