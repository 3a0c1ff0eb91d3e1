import { WarrenError } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { policyOf } from "./checks.js";
import type { PolicyRow } from "./rows.js";
import { listInVhosts } from "./vhosts.js";

const NOUNS = { policies: "policy", operatorPolicies: "operator policy" } as const;

export class PolicySettings {
  constructor(
    private readonly broker: Broker,
    private readonly kind: keyof typeof NOUNS,
  ) {}

  list(vhostName?: string): Promise<PolicyRow[]> {
    return listInVhosts(
      this.broker,
      vhostName,
      (definitions) => definitions[this.kind],
      ({ vhost }, { name, pattern, applyTo, definition, priority }) => ({
        vhost,
        name,
        pattern,
        "apply-to": applyTo,
        definition,
        priority,
      }),
    );
  }

  /** Resolves once the policy is in force on existing queues, and says whether it is new. */
  async set(row: PolicyRow): Promise<boolean> {
    return (await this.broker.vhosts.open(row.vhost))[this.kind].set(policyOf(row));
  }

  async clear(vhost: string, name: string): Promise<void> {
    if (!(await (await this.broker.vhosts.open(vhost))[this.kind].clear(name))) {
      throw new WarrenError("not_found", `no ${NOUNS[this.kind]} '${name}' in vhost '${vhost}'`);
    }
  }
}
