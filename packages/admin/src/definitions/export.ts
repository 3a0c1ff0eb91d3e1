import { mapInTurns, VERSION } from "@warrenmq/base";
import type { GlobalParameters } from "../global-parameters.js";
import { listParameters, type ParameterSources } from "../parameters.js";
import type { Permissions } from "../permissions.js";
import type { PolicySettings } from "../policies.js";
import type { Topology } from "../topology.js";
import type { Users } from "../users.js";

interface Sources extends ParameterSources {
  readonly users: Users;
  readonly permissions: Permissions;
  readonly globalParameters: GlobalParameters;
  readonly policies: PolicySettings;
  readonly topology: Topology;
}

function pick<Row extends object>(rows: readonly Row[], fields: readonly (keyof Row)[]): Promise<object[]> {
  return mapInTurns(rows, (row) => Object.fromEntries(fields.map((field) => [field, row[field]])));
}

/** In RabbitMQ's format. Exclusive queues and the standard exchanges are left out, as they are there. */
export async function exportDefinitions(
  from: Sources,
  onlyVhost: string | undefined,
): Promise<Record<string, unknown>> {
  const [parameters, policies, exchanges, allQueues, bindings] = await Promise.all([
    listParameters(from, onlyVhost),
    from.policies.list(onlyVhost),
    from.topology.exchanges(onlyVhost),
    from.topology.queueDefinitions(onlyVhost),
    from.topology.bindings(onlyVhost),
  ]);
  const queues = allQueues.filter((queue) => !queue.exclusive);
  const keyOf = (vhost: string, queue: string): string => JSON.stringify([vhost, queue]);
  const exported = new Set(await mapInTurns(queues, ({ vhost, name }) => keyOf(vhost, name)));
  const lasting = await mapInTurns(bindings, (binding) => {
    const { vhost, source, destination, destination_type: type } = binding;
    return source !== "" && (type === "exchange" || exported.has(keyOf(vhost, destination))) ? binding : undefined;
  });
  const own = exchanges.filter(({ name }) => name !== "" && !name.startsWith("amq."));
  const place = onlyVhost === undefined ? (["vhost"] as const) : [];
  const product = { product_name: "Warren", product_version: VERSION };
  const topology = {
    parameters: await pick(parameters, [...place, "component", "name", "value"]),
    policies: await pick(policies, [...place, "name", "pattern", "apply-to", "definition", "priority"]),
    queues: await pick(queues, [...place, "name", "type", "durable", "auto_delete", "arguments"]),
    exchanges: await pick(own, [...place, "name", "type", "durable", "auto_delete", "internal", "arguments"]),
    bindings: await pick(lasting, [...place, "source", "destination", "destination_type", "routing_key", "arguments"]),
  };
  if (onlyVhost !== undefined) return { ...product, ...topology };

  return {
    ...product,
    users: await from.users.list(),
    vhosts: (await from.vhosts.list()).map(({ name, ...metadata }) => ({
      name,
      description: metadata.description,
      tags: metadata.tags,
      metadata,
    })),
    permissions: await from.permissions.list(),
    topic_permissions: await from.permissions.listTopics(),
    global_parameters: await from.globalParameters.list(),
    ...topology,
  };
}
