import { WarrenError } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { policyOf } from "./checks.js";
import { sortedBy } from "./records.js";
import type { PolicyRow } from "./rows.js";
import { openVhosts } from "./vhosts.js";

export class PolicySettings {
  constructor(private readonly broker: Broker) {}

  async list(vhostName?: string): Promise<PolicyRow[]> {
    return (await openVhosts(this.broker, vhostName)).flatMap(({ name: vhost, definitions }) =>
      sortedBy(definitions.policies.values(), "name").map(({ name, pattern, applyTo, definition, priority }) => ({
        vhost,
        name,
        pattern,
        "apply-to": applyTo,
        definition,
        priority,
      })),
    );
  }

  /** Resolves once the policy is in force on existing queues, and says whether it is new. */
  async set(row: PolicyRow): Promise<boolean> {
    return (await this.broker.vhosts.open(row.vhost)).policies.set(policyOf(row));
  }

  async clear(vhost: string, name: string): Promise<void> {
    if (!(await (await this.broker.vhosts.open(vhost)).policies.clear(name))) {
      throw new WarrenError("not_found", `no policy '${name}' in vhost '${vhost}'`);
    }
  }
}
