import { mapInBatches, randomToken } from "@warrenmq/base";
import { Batcher } from "../batcher.js";
import type { Definitions } from "../catalog/definitions.js";
import type { Draft } from "../catalog/draft.js";
import { type OPERATOR_POLICIES, POLICIES } from "../catalog/records.js";
import type { Policy } from "../model/definitions.js";
import type { Partition } from "../partitions/partition.js";
import { checkOperatorPolicy, checkPolicy } from "../rules/policies.js";
import type { Queues } from "./queues.js";

/** Past the time for which this process keeps trying. */
const TAKE_OVER_AFTER_MS = 90_000;
const QUEUES_AT_ONCE = 1000;

/** Sets policies of one kind, and brings them to the queues that exist. */
export class Policies {
  /** Policies that change together share one pass over the queues. */
  private readonly passes = new Batcher<undefined, undefined>(Number.POSITIVE_INFINITY, async (waiters) => {
    await this.definitions.catalog.refresh();
    await mapInBatches([...this.definitions.queues.values()], QUEUES_AT_ONCE, (queue) => this.queues.configure(queue));
    return waiters;
  });

  constructor(
    private readonly section: typeof POLICIES | typeof OPERATOR_POLICIES,
    private readonly definitions: Definitions,
    private readonly queues: Queues,
    private readonly choreKeeper: Partition,
  ) {}

  /** Says whether the policy is new. */
  async set(policy: Policy): Promise<boolean> {
    (this.section === POLICIES ? checkPolicy : checkOperatorPolicy)(policy);
    const { name, pattern, applyTo, priority, definition } = policy;
    return this.change((draft) => {
      const isNew = !draft.get(this.section, name);
      draft.set(this.section, name, { name, pattern, applyTo, priority, definition });
      return isNew;
    });
  }

  /** Says whether there was such a policy. */
  clear(name: string): Promise<boolean> {
    return this.change((draft) => {
      const existed = draft.get(this.section, name) !== undefined;
      draft.delete(this.section, name);
      return existed;
    });
  }

  /** Covers the policies of both kinds. */
  applyToQueues(): Promise<void> {
    return this.passes.add(undefined);
  }

  /** The chore has upkeep finish the job if this process dies half-way. */
  private async change(edit: (draft: Draft) => boolean): Promise<boolean> {
    const subject = JSON.stringify({ vhost: this.definitions.vhost, change: randomToken() });
    await this.choreKeeper.administer({ op: "addChore", subject, afterMs: TAKE_OVER_AFTER_MS });
    const result = await this.definitions.update(edit);
    await this.applyToQueues();
    await this.choreKeeper.administer({ op: "finishChore", subject });
    return result;
  }
}
