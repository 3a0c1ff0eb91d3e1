// A metric has RabbitMQ's name only where it means the same, so that dashboards and alerts carry over.

import { Readable } from "node:stream";
import { Registry } from "@prometheus-io/client";
import { clusterNameIn, isLoopback } from "@warrenmq/admin";
import { RABBITMQ_VERSION, VERSION } from "@warrenmq/base";
import type { FastifyInstance } from "fastify";
import type { Context } from "../context.js";
import { within } from "../http/deadline.js";
import { SERVER_NAME } from "../resources/nodes.js";
import { clientAddress } from "../security/browser.js";
import { identify } from "../security/login.js";
import { measureQueues } from "../statistics/figures.js";
import { flowReadings, queueReadings } from "./queues.js";
import { redisReadings } from "./redis.js";
import { type Reading, reading, render, sum } from "./scrape.js";
import { TrafficReadings } from "./traffic.js";

const SCRAPE_TIMEOUT_MS = 15_000;

const info = (name: string, help: string, labels: Record<string, string>): Reading =>
  reading(name, help, [{ value: 1, labels }]);

function serverReadings(context: Context, perObject: boolean): Reading[] {
  const disk = context.diskRoom?.();
  return [
    info("warren_build_info", "Warren's version", { version: VERSION }),
    info("rabbitmq_build_info", "The RabbitMQ version that Warren follows", { rabbitmq_version: RABBITMQ_VERSION }),
    info("rabbitmq_identity_info", "The names of this server and its installation", {
      rabbitmq_node: SERVER_NAME,
      rabbitmq_cluster: clusterNameIn(context.broker.system),
      rabbitmq_endpoint: perObject ? "per-object" : "aggregated",
    }),
    reading("process_resident_memory_bytes", "Memory of this server", process.memoryUsage.rss()),
    reading("rabbitmq_disk_space_available_bytes", "Free disk under the embedded Redis", disk?.freeBytes ?? []),
    reading(
      "rabbitmq_disk_space_available_limit_bytes",
      "Free disk below which publishers are blocked",
      disk?.neededBytes ?? [],
    ),
  ];
}

export function serveMetrics(app: FastifyInstance, context: Context): void {
  const { broker, history } = context;
  const traffic = new TrafficReadings();
  const flow = () => measureQueues([history.queues.total], {}).flow;

  const read = async (perObject: boolean): Promise<Iterable<Reading>[]> => {
    const nodes = await broker.redis.describeNodes();
    const always = [serverReadings(context, perObject), redisReadings(nodes, broker.redis.alarms())];
    // With a primary gone the queues cannot be counted, and that is when the alarms matter most.
    if (nodes.some(({ error }) => error)) return [...always, flowReadings(flow())];
    const [queues, totals, [connections, channels]] = await Promise.all([
      history.queues.read(),
      history.traffic.read(),
      history.clients.read(),
    ]);
    const publishers = sum(channels, ({ message_stats }) => Number(Boolean(message_stats?.publish)));
    const clients = [
      reading("rabbitmq_connections", "Open connections", connections.length),
      reading("rabbitmq_channels", "Open channels", channels.length),
      reading("rabbitmq_global_publishers", "Open channels that have published", publishers),
    ];
    return [
      ...always,
      flowReadings(flow()),
      traffic.of(totals, flow().deliver_get),
      clients,
      queueReadings(queues, perObject),
    ];
  };

  for (const [path, perObject] of [
    ["/metrics", false],
    ["/metrics/per-object", true],
  ] as const) {
    app.get(path, async (request, reply) => {
      // The totals name no queue, so this machine may read them as it may on RabbitMQ's metrics port.
      if (perObject || !isLoopback(clientAddress(request))) (await identify(context, request)).require("monitoring");
      const groups = await within(SCRAPE_TIMEOUT_MS, read(perObject));
      const text = Readable.from(render(Iterator.concat(...groups)), { objectMode: false });
      return reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(text);
    });
  }
}
