import type { QueueDefinitionRow, QueueRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import { flag, table } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { needs } from "../security/needs.js";
import { deadCounter, deadLetterRoutes } from "../statistics/dead-letters.js";
import { measure, SampleQuery } from "../statistics/figures.js";
import { consumerJson } from "./consumers.js";

export const DeclarationBody = z.object({
  durable: flag.transform(Boolean),
  auto_delete: flag.transform(Boolean),
  arguments: table,
});

export const DeleteQuery = z.object({ "if-unused": flag.transform(Boolean), "if-empty": flag.transform(Boolean) });

export function queues(routes: Routes, { admin: { topology }, broker, history }: Context): void {
  const queueJson = (row: QueueRow, dead: number, asked?: SampleQuery): Api.Queue => {
    const { backlog, flow } = measure([history.ofQueue(row)], asked);
    return { ...row, ...backlog, messages_dead: dead, message_stats: flow };
  };

  routes.list("/queues/:vhost?", "management", async ({ caller, params }) => ({
    rows: caller.visible(await topology.queueDefinitions(params.vhost)),
    complete: async (rows: readonly QueueDefinitionRow[]) => {
      const counted = await topology.withCounts(rows);
      const deadIn = await deadCounter(broker, counted);
      return mapInTurns(counted, (row) => queueJson(row, deadIn(row)));
    },
  }));

  routes.get("/queues/:vhost/:name", "management", async ({ params: { vhost, name }, query }): Promise<Api.Queue> => {
    const asked = query(SampleQuery);
    const [queue, consumers] = await Promise.all([topology.queue(vhost, name), topology.consumers(vhost, name)]);
    const [deadIn, { targets, sources }] = await Promise.all([
      deadCounter(broker, [queue]),
      deadLetterRoutes(broker, vhost),
    ]);
    return {
      ...queueJson(queue, deadIn(queue), asked),
      consumer_details: consumers.map(consumerJson),
      dead_letter_targets: targets.get(name) ?? [],
      dead_letter_sources: sources.get(name) ?? [],
    };
  });

  routes.put("/queues/:vhost/:name", needs("configure", "queue"), async ({ caller, params, body }) => {
    const queue = { ...(await body(DeclarationBody)), ...params };
    (await caller.rightsIn(queue.vhost)).checkOnward(
      "queue",
      queue.name,
      queue.arguments["x-dead-letter-exchange"],
      queue.arguments["x-dead-letter-routing-key"],
    );
    return topology.declareQueue(queue);
  });

  routes.delete("/queues/:vhost/:name", "management", async ({ caller, params: { vhost, name }, query }) => {
    const { "if-unused": ifUnused, "if-empty": ifEmpty } = query(DeleteQuery);
    (await caller.rightsIn(vhost)).check("configure", "queue", name);
    const lost = await topology.deleteQueue(vhost, name, { ifUnused, ifEmpty });
    return Object.values(lost).reduce((sum, count) => sum + count, 0);
  });
}
