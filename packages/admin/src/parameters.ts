import type { PolicySettings } from "./policies.js";
import type { ParameterRow } from "./rows.js";
import type { VhostSettings } from "./vhosts.js";

export interface ParameterSources {
  readonly vhosts: VhostSettings;
  readonly operatorPolicies: PolicySettings;
}

/** RabbitMQ keeps a vhost's limits and operator policies as runtime parameters, and its tools look for them there. */
export async function listParameters(from: ParameterSources, onlyVhost?: string): Promise<ParameterRow[]> {
  const [limits, policies] = await Promise.all([from.vhosts.listLimits(), from.operatorPolicies.list(onlyVhost)]);
  return [
    ...limits
      .filter(({ vhost }) => vhost === (onlyVhost ?? vhost))
      .map((row) => ({ component: "vhost-limits", name: "limits", ...row })),
    ...policies.map(({ vhost, name, ...value }) => ({ component: "operator_policy", name, vhost, value })),
  ];
}
