import { randomToken } from "@warrenmq/base";
import type { Definitions } from "../catalog/definitions.js";
import type { Draft } from "../catalog/draft.js";
import { POLICIES } from "../catalog/records.js";
import type { Policy } from "../model/definitions.js";
import type { Partition } from "../queues/partition.js";
import { checkPolicy } from "../rules/policies.js";
import type { Queues } from "./queues.js";

/** Past the time for which this process keeps trying. */
const TAKE_OVER_AFTER_MS = 90_000;

/** Sets policies, and brings them to the queues that exist. */
export class Policies {
  constructor(
    private readonly definitions: Definitions,
    private readonly queues: Queues,
    private readonly choreKeeper: Partition,
  ) {}

  /** Says whether the policy is new. */
  async set(policy: Policy): Promise<boolean> {
    checkPolicy(policy);
    const { name, pattern, applyTo, priority, definition } = policy;
    return this.change((draft) => {
      const isNew = !draft.get(POLICIES, name);
      draft.set(POLICIES, name, { name, pattern, applyTo, priority, definition });
      return isNew;
    });
  }

  /** Says whether there was such a policy. */
  clear(name: string): Promise<boolean> {
    return this.change((draft) => {
      const existed = draft.get(POLICIES, name) !== undefined;
      draft.delete(POLICIES, name);
      return existed;
    });
  }

  async applyToQueues(): Promise<void> {
    await this.definitions.catalog.refresh();
    await Promise.all(Array.from(this.definitions.queues.values(), (queue) => this.queues.configure(queue)));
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
