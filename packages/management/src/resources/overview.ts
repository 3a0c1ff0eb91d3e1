import { hostname } from "node:os";
import { VERSION } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import type { Routes } from "../http/routes.js";
import { deadCounter } from "../statistics/dead-letters.js";
import { measure, SampleQuery } from "../statistics/figures.js";
import { seenBy } from "./connections.js";

/** Tools read this to learn which API they may use. */
const RABBITMQ_VERSION = "4.2.0";
const CLUSTER_NAME = "warren";

const FAILING_QUEUES = 10;

const NODE_NAME = `warren@${hostname()}`;

const OverviewQuery = SampleQuery.extend({ vhost: z.string().optional() });

export function overview(routes: Routes, { admin, broker, history, listeners }: Context): void {
  routes.get("/overview", "management", async ({ caller, query }) => {
    const { vhost: only, ...asked } = query(OverviewQuery);
    const isCounted = (vhost: string): boolean => vhost === (only ?? vhost) && caller.mayWatch(vhost);
    const [allQueues, exchanges, connections] = await Promise.all([
      history.readAll(),
      admin.topology.exchanges(),
      admin.clients.connections(seenBy(caller, { vhost: only })),
    ]);
    const queues = allQueues.filter(({ vhost }) => isCounted(vhost));
    const { backlog, flow } = measure(history.ofVhosts(isCounted), asked);
    const deadIn = await deadCounter(broker, queues);
    const failing = queues
      .filter((queue) => queue.messages_retrying + deadIn(queue) > 0)
      .map((queue) => ({
        vhost: queue.vhost,
        name: queue.name,
        messages_retrying: queue.messages_retrying,
        messages_dead: deadIn(queue),
      }))
      .sort((a, b) => b.messages_retrying + b.messages_dead - a.messages_retrying - a.messages_dead);
    const summary: Api.Overview = {
      product_version: VERSION,
      message_stats: flow,
      queue_totals: {
        ...backlog,
        messages_retrying: failing.reduce((sum, queue) => sum + queue.messages_retrying, 0),
        messages_dead: failing.reduce((sum, queue) => sum + queue.messages_dead, 0),
      },
      failing_queues: caller.visible(failing).slice(0, FAILING_QUEUES),
      object_totals: {
        channels: connections.reduce((sum, { channels }) => sum + channels, 0),
        connections: connections.length,
        consumers: queues.reduce((sum, { consumers }) => sum + consumers, 0),
        exchanges: exchanges.filter(({ vhost }) => isCounted(vhost)).length,
        queues: queues.length,
      },
    };
    const ports = listeners.map(({ protocol, host, port }) => ({ node: NODE_NAME, protocol, ip_address: host, port }));
    return {
      product_name: "Warren",
      rabbitmq_version: RABBITMQ_VERSION,
      management_version: RABBITMQ_VERSION,
      cluster_name: CLUSTER_NAME,
      node: NODE_NAME,
      rates_mode: "basic",
      ...summary,
      listeners: caller.has("monitoring") ? ports : [],
    };
  });

  routes.get("/cluster-name", "management", async () => ({ name: CLUSTER_NAME }));

  routes.get("/whoami", "management", async ({ caller }): Promise<Api.Whoami> => {
    const vhosts = (await admin.vhosts.list()).map(({ name }) => name).filter((vhost) => caller.mayEnter(vhost));
    return { name: caller.name, tags: caller.user.tags, vhosts };
  });
}
