import type { QueueRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import { badRequest } from "../http/errors.js";
import { flag, table } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { needs } from "../security/needs.js";
import { deadCounter, deadLetterRoutes } from "../statistics/dead-letters.js";
import { measureQueues, SampleQuery } from "../statistics/figures.js";
import { measuredRows } from "../statistics/measured-rows.js";
import { consumerJson } from "./consumers.js";

export const DeclarationBody = z.object({
  durable: flag.transform(Boolean),
  auto_delete: flag.transform(Boolean),
  arguments: table,
});

export const DeleteQuery = z.object({ "if-unused": flag.transform(Boolean), "if-empty": flag.transform(Boolean) });

type CountedQueue = QueueRow & { messages_dead: number };

export function queues(routes: Routes, { admin: { topology }, broker, history }: Context): void {
  const withDead = async (rows: readonly QueueRow[]): Promise<CountedQueue[]> => {
    const deadIn = await deadCounter(broker, rows);
    return mapInTurns(rows, (row) => Object.assign(row, { messages_dead: deadIn(row) }));
  };
  const queueJson = (row: CountedQueue, asked: SampleQuery): Api.Queue => {
    const { backlog, flow } = measureQueues([history.queues.ofQueue(row)], asked);
    return { ...row, ...backlog, message_stats: flow };
  };

  for (const path of ["/queues/:vhost?", "/queues/detailed"] as "/queues/:vhost?"[]) {
    routes.list(path, "management", async (call) => {
      const rows = call.caller.visible(await topology.queueDefinitions(call.params.vhost));
      return measuredRows(call, rows, queueJson, async (chosen) => withDead(await topology.withCounts(chosen)));
    });
  }

  routes.get("/queues/:vhost/:name", "management", async ({ params: { vhost, name }, query }): Promise<Api.Queue> => {
    const asked = query(SampleQuery);
    const [queue, consumers] = await Promise.all([topology.queue(vhost, name), topology.consumers(vhost, name)]);
    const [[counted], { targets, sources }] = await Promise.all([withDead([queue]), deadLetterRoutes(broker, vhost)]);
    return {
      ...queueJson(counted as CountedQueue, asked),
      consumer_details: await mapInTurns(consumers, (row) => consumerJson(row, history.clients)),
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

  routes.action("/queues/:vhost/:name/actions", "administrator", async () => {
    throw badRequest("There are no mirrors to synchronise: Redis replicates every queue");
  });

  routes.delete("/queues/:vhost/:name", "management", async ({ caller, params: { vhost, name }, query }) => {
    const { "if-unused": ifUnused, "if-empty": ifEmpty } = query(DeleteQuery);
    (await caller.rightsIn(vhost)).check("configure", "queue", name);
    const lost = await topology.deleteQueue(vhost, name, { ifUnused, ifEmpty });
    return Object.values(lost).reduce((sum, count) => sum + count, 0);
  });
}
