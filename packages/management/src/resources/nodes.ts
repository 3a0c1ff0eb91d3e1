import type { Api } from "@warrenmq/console";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import type { Routes } from "../http/routes.js";

/** A RabbitMQ node is where queues live and memory runs out. Here that is a Redis primary. */
async function describeNodes({ broker: { redis }, diskRoom }: Context): Promise<Api.Node[]> {
  return (await redis.describeNodes()).map((node) => ({
    name: `${node.server}@${node.address}`,
    type: node.appendOnly ? "disc" : "ram",
    running: node.error === undefined,
    redis_version: node.version,
    uptime: node.uptimeSeconds * 1000,
    mem_used: node.usedMemoryBytes,
    mem_limit: node.watermarkBytes,
    mem_alarm: redis.alarms().some(({ type, address }) => type === "memory" && address === node.address),
    disk_free: diskRoom?.()?.freeBytes,
    disk_free_limit: diskRoom?.()?.neededBytes,
    disk_free_alarm: redis.alarms().some(({ type }) => type === "disk"),
    replicas: node.replicas.filter(({ inSync }) => inSync).length,
    slots: node.slots,
  }));
}

export function nodes(routes: Routes, context: Context): void {
  routes.list("/nodes", "monitoring", () => describeNodes(context));

  routes.get("/nodes/:name", "monitoring", async ({ params }) =>
    found((await describeNodes(context)).find(({ name }) => name === params.name)),
  );
}
