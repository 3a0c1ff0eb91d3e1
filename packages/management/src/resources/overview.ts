import { RABBITMQ_VERSION, VERSION } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import { table } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { deadCounter } from "../statistics/dead-letters.js";
import { checkSampleCount, measureQueues, SampleQuery } from "../statistics/figures.js";
import { seenBy } from "./connections.js";
import { SERVER_NAME, SOFTWARE } from "./nodes.js";

const FAILING_QUEUES = 10;

const OverviewQuery = SampleQuery.extend({ vhost: z.string().optional() });

export function overview(routes: Routes, { admin, broker, history, listeners }: Context): void {
  routes.get("/overview", "management", async ({ caller, query }) => {
    const { vhost: only, ...asked } = query(OverviewQuery);
    const [allQueues, exchanges, connections, clusterName, clusterTags] = await Promise.all([
      history.queues.read(),
      admin.topology.exchanges(),
      admin.clients.connections(seenBy(caller, { vhost: only })),
      admin.globalParameters.clusterName(),
      admin.globalParameters.find("cluster_tags"),
    ]);
    const counted = new Set(
      broker.vhosts.records.keys().filter((vhost) => vhost === (only ?? vhost) && caller.mayWatch(vhost)),
    );
    const vhosts = only === undefined && caller.has("monitoring") ? undefined : [...counted];
    checkSampleCount(vhosts?.length ?? 1, asked);
    const queues = allQueues.filter(({ vhost }) => counted.has(vhost));
    const { backlog, flow } = measureQueues(vhosts ? history.queues.ofVhosts(vhosts) : [history.queues.total], asked);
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
      message_stats: { ...flow, ...history.traffic.messagesOf(vhosts, asked) },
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
        exchanges: exchanges.filter(({ vhost }) => counted.has(vhost)).length,
        queues: queues.length,
      },
    };
    const ports = listeners.map(({ protocol, host, port }) => ({
      node: SERVER_NAME,
      protocol,
      ip_address: host,
      port,
      tls: protocol === "amqp/ssl" || protocol === "https",
    }));
    return {
      product_name: "Warren",
      management_version: RABBITMQ_VERSION,
      ...SOFTWARE,
      cluster_name: clusterName,
      // RabbitMQ exports no tags as `[]`.
      cluster_tags: table.catch({}).parse(clusterTags?.value),
      node_tags: {},
      node: SERVER_NAME,
      default_queue_type: "classic",
      disable_stats: false,
      enable_queue_totals: false,
      is_op_policy_updating_enabled: true,
      statistics_db_event_queue: 0,
      contexts: [],
      ...summary,
      churn_rates: history.traffic.churnOf(vhosts, asked),
      listeners: caller.has("monitoring") ? ports : [],
    };
  });

  routes.get("/whoami", "management", async ({ caller }): Promise<Api.Whoami> => {
    const vhosts = (await admin.vhosts.list()).map(({ name }) => name).filter((vhost) => caller.mayEnter(vhost));
    return { name: caller.name, tags: caller.user.tags, vhosts };
  });
}
