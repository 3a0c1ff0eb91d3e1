import { hostname } from "node:os";
import { RABBITMQ_VERSION } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { EXCHANGE_TYPES } from "@warrenmq/core";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import type { Routes } from "../http/routes.js";

export const SERVER_NAME = `warren@${hostname()}`;

/** What RabbitMQ says of itself both in the overview and for each node. Tools read the version to learn which API they may use. */
export const SOFTWARE = {
  rabbitmq_version: RABBITMQ_VERSION,
  erlang_version: "",
  erlang_full_version: "",
  rates_mode: "basic",
  exchange_types: EXCHANGE_TYPES.map((name) => ({ name, description: `The ${name} exchange`, enabled: true })),
};

const zeros = (names: string): Record<string, 0> => Object.fromEntries(names.split(/\s+/).map((name) => [name, 0]));

/** These have no meaning here, and typed clients cannot read a node without them. */
const NEUTRAL_NODE = {
  ...zeros("run_queue processors fd_total proc_total"),
  os_pid: "0",
  partitions: [],
  enabled_plugins: [],
  being_drained: false,
};
const NEUTRAL_MEMORY = zeros(`connection_readers connection_writers connection_channels connection_other queue_procs
  quorum_queue_procs quorum_queue_dlx_procs stream_queue_procs stream_queue_replica_reader_procs
  stream_queue_coordinator_procs plugins metadata_store other_proc metrics mgmt_db quorum_ets mnesia metadata_store_ets
  other_ets binary msg_index code atom allocated_unused reserved_unallocated`);

/** A RabbitMQ node is where queues live and memory runs out. Here that is a Redis primary. */
export async function describeNodes({ broker: { redis }, diskRoom }: Context): Promise<Api.Node[]> {
  return (await redis.describeNodes()).map((node) => ({
    ...SOFTWARE,
    ...NEUTRAL_NODE,
    name: `${node.server}@${node.address}`,
    type: node.appendOnly ? "disc" : "ram",
    running: node.error === undefined,
    redis_version: node.version,
    uptime: node.uptimeSeconds * 1000,
    mem_used: node.usedMemoryBytes,
    mem_limit: node.watermarkBytes,
    mem_alarm: redis.alarms().some(({ type, address }) => type === "memory" && address === node.address),
    disk_free: diskRoom?.()?.freeBytes,
    disk_free_limit: diskRoom?.()?.neededBytes ?? 0,
    sockets_used: node.connectedClients,
    disk_free_alarm: redis.alarms().some(({ type }) => type === "disk"),
    replicas: node.replicas.filter(({ inSync }) => inSync).length,
    slots: node.slots,
  }));
}

export function nodes(routes: Routes, context: Context): void {
  routes.list("/nodes", "monitoring", () => describeNodes(context));

  const nodeNamed = async (wanted: string): Promise<Api.Node> =>
    found((await describeNodes(context)).find(({ name }) => name === wanted));

  routes.get("/nodes/:name", "monitoring", ({ params }) => nodeNamed(params.name));

  const memory = (used: number, total: unknown): object => ({
    memory: { ...NEUTRAL_MEMORY, other_system: used, strategy: "allocated", total },
  });
  routes.get("/nodes/:name/memory", "monitoring", async ({ params }) => {
    const { mem_used: used } = await nodeNamed(params.name);
    return memory(used, { allocated: used, rss: used, erlang: 0 });
  });
  routes.get("/nodes/:name/memory/relative", "monitoring", ({ params }) =>
    nodeNamed(params.name).then(() => memory(100, 100)),
  );
}
