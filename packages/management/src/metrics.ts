import { Counter, Gauge, Registry } from "@prometheus-io/client";
import { type ConnectionRow, isLoopback, type QueueRow } from "@warrenmq/admin";
import { VERSION } from "@warrenmq/base";
import type { Alarm, NodeReport } from "@warrenmq/redis";
import type { FastifyInstance } from "fastify";
import type { Context } from "./context.js";
import { within } from "./http/deadline.js";
import { clientAddress } from "./security/browser.js";
import { identify } from "./security/login.js";
import { measure } from "./statistics/figures.js";

// A metric has RabbitMQ's name only where it means the same, so that dashboards and alerts carry over.

const QUEUE_LEVELS: [name: string, help: string, read: (queue: QueueRow) => number][] = [
  ["rabbitmq_queue_messages", "Ready and unacknowledged messages", (queue) => queue.messages],
  ["rabbitmq_queue_messages_ready", "Messages waiting for a consumer", (queue) => queue.messages_ready],
  ["rabbitmq_queue_messages_unacked", "Messages that consumers hold", (queue) => queue.messages_unacknowledged],
  ["rabbitmq_queue_messages_ready_bytes", "Body size of the ready messages", (queue) => queue.message_bytes_ready],
  ["rabbitmq_queue_consumers", "Consumers of the queue", (queue) => queue.consumers],
  ["warren_queue_messages_delayed", "Messages waiting for their delay to end", (queue) => queue.messages_delayed],
  ["warren_queue_messages_retrying", "Messages waiting for their next attempt", (queue) => queue.messages_retrying],
  [
    "warren_queue_messages_key_blocked",
    "Messages behind another with their key",
    (queue) => queue.messages_key_blocked,
  ],
  ["warren_queue_paused", "Paused queues", (queue) => Number(queue.state === "paused")],
];

const COUNTERS: [figure: keyof QueueRow["message_stats"], help: string, perQueue: string, inAll: string][] = [
  [
    "publish",
    "Messages that entered a queue",
    "rabbitmq_queue_messages_published_total",
    "rabbitmq_global_messages_routed_total",
  ],
  ["deliver_get", "Deliveries", "warren_queue_messages_delivered_total", "rabbitmq_global_messages_delivered_total"],
  ["ack", "Acknowledged messages", "warren_queue_messages_acked_total", "rabbitmq_global_messages_acknowledged_total"],
  [
    "redeliver",
    "Redeliveries",
    "warren_queue_messages_redelivered_total",
    "rabbitmq_global_messages_redelivered_total",
  ],
  ["dead_letter", "Dead letters", "warren_queue_messages_dead_lettered_total", "warren_messages_dead_lettered_total"],
  [
    "deduplicate",
    "Duplicates dropped",
    "warren_queue_messages_deduplicated_total",
    "warren_messages_deduplicated_total",
  ],
];

const SCRAPE_TIMEOUT_MS = 15_000;

type Point = [value: number, labels?: Record<string, string>];

/** One scrape. Every figure is read afresh, so nothing carries over from the last. */
class Scrape {
  readonly registry = new Registry();

  add(name: string, help: string, points: readonly Point[]): void {
    const options = { name, help, labelNames: Object.keys(points[0]?.[1] ?? {}), registers: [this.registry] };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    for (const [value, labels = {}] of points) metric.inc(labels, value);
  }
}

const sum = <Item>(items: readonly Item[], read: (item: Item) => number): number =>
  items.reduce((total, item) => total + read(item), 0);

function addQueues(scrape: Scrape, queues: readonly QueueRow[], perObject: boolean): void {
  const each = (read: (queue: QueueRow) => number): Point[] =>
    queues.map((queue) => [read(queue), { vhost: queue.vhost, queue: queue.name }]);
  const ageSeconds = (queue: QueueRow): number => (queue.oldest_message_age_ms ?? 0) / 1000;
  const oldest = queues.reduce((most, queue) => Math.max(most, ageSeconds(queue)), 0);
  scrape.add("rabbitmq_queues", "Queues", [[queues.length]]);
  scrape.add("rabbitmq_consumers", "Consumers", [[sum(queues, (queue) => queue.consumers)]]);
  scrape.add(
    "warren_queue_oldest_message_age_seconds",
    "Age of the oldest message",
    perObject ? each(ageSeconds) : [[oldest]],
  );
  for (const [name, help, read] of QUEUE_LEVELS) scrape.add(name, help, perObject ? each(read) : [[sum(queues, read)]]);
  if (perObject)
    for (const [figure, help, name] of COUNTERS)
      scrape.add(
        name,
        help,
        each((queue) => queue.message_stats[figure]),
      );
}

function addClients(scrape: Scrape, connections: readonly ConnectionRow[]): void {
  scrape.add("rabbitmq_connections", "Open connections", [[connections.length]]);
  scrape.add("rabbitmq_channels", "Open channels", [[sum(connections, ({ channels }) => channels)]]);
}

function addRedis(scrape: Scrape, nodes: readonly NodeReport[], alarms: readonly Alarm[]): void {
  const each = (read: (node: NodeReport) => number): Point[] =>
    nodes.map((node) => [read(node), { node: node.address }]);
  const isRaised = (type: string): number => Number(alarms.some((alarm) => alarm.type === type));
  scrape.add("rabbitmq_alarms_memory_used_watermark", "1 while a full Redis blocks publishers", [[isRaised("memory")]]);
  scrape.add("rabbitmq_alarms_free_disk_space_watermark", "1 while a low disk blocks publishers", [[isRaised("disk")]]);
  scrape.add(
    "warren_alarm",
    "1 while the alarm is raised",
    ["replicas", "unreachable", "durability"].map((type) => [isRaised(type), { type }]),
  );
  scrape.add(
    "warren_redis_up",
    "1 if the primary answers",
    each((node) => Number(!node.error)),
  );
  scrape.add(
    "warren_redis_memory_used_bytes",
    "Memory that the primary uses",
    each((node) => node.usedMemoryBytes),
  );
  scrape.add(
    "warren_redis_memory_limit_bytes",
    "Memory at which publishers are blocked, or 0",
    each((node) => node.watermarkBytes),
  );
  scrape.add(
    "warren_redis_replicas_in_sync",
    "Replicas that confirms wait for",
    each((node) => sum(node.replicas, ({ inSync }) => Number(inSync))),
  );
}

async function render(context: Context, perObject: boolean): Promise<string> {
  const scrape = new Scrape();
  scrape.add("warren_build_info", "Warren's version", [[1, { version: VERSION }]]);
  scrape.add("process_resident_memory_bytes", "Memory of this server", [[process.memoryUsage.rss()]]);
  const nodes = await context.broker.redis.describeNodes();
  addRedis(scrape, nodes, context.broker.redis.alarms());
  // With a primary gone the queues cannot be counted, and that is when the alarms matter most.
  if (nodes.every(({ error }) => !error)) {
    const [queues, connections] = await Promise.all([context.history.readAll(), context.admin.clients.connections()]);
    addQueues(scrape, queues, perObject);
    addClients(scrape, connections);
  }
  const { flow } = measure([context.history.total]);
  for (const [figure, help, , name] of COUNTERS) scrape.add(name, help, [[flow[figure]]]);
  return scrape.registry.metrics();
}

export function serveMetrics(app: FastifyInstance, context: Context): void {
  for (const [path, perObject] of [
    ["/metrics", false],
    ["/metrics/per-object", true],
  ] as const) {
    app.get(path, async (request, reply) => {
      // The totals name no queue, so this machine may read them as it may on RabbitMQ's metrics port.
      if (perObject || !isLoopback(clientAddress(request))) (await identify(context, request)).require("monitoring");
      const text = await within(SCRAPE_TIMEOUT_MS, render(context, perObject));
      return reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(text);
    });
  }
}
