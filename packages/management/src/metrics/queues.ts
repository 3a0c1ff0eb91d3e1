import type { QueueRow } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import { type Point, type Reading, reading, sum } from "./scrape.js";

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

export function* queueReadings(queues: readonly QueueRow[], perObject: boolean): Generator<Reading> {
  const each = (read: (queue: QueueRow) => number): Point[] =>
    queues.map((queue) => ({ value: read(queue), labels: { vhost: queue.vhost, queue: queue.name } }));
  const ageSeconds = (queue: QueueRow): number => (queue.oldest_message_age_ms ?? 0) / 1000;
  const oldest = queues.reduce((most, queue) => Math.max(most, ageSeconds(queue)), 0);
  yield reading("rabbitmq_queues", "Queues", queues.length);
  yield reading(
    "rabbitmq_consumers",
    "Consumers",
    sum(queues, (queue) => queue.consumers),
  );
  yield reading(
    "warren_queue_oldest_message_age_seconds",
    "Age of the oldest message",
    perObject ? each(ageSeconds) : oldest,
  );
  for (const [name, help, read] of QUEUE_LEVELS) yield reading(name, help, perObject ? each(read) : sum(queues, read));
  if (!perObject) return;
  for (const [figure, help, name] of COUNTERS)
    yield reading(
      name,
      help,
      each((queue) => queue.message_stats[figure]),
    );
}

export function flowReadings(flow: Api.MessageStats): Reading[] {
  return COUNTERS.map(([figure, help, , name]) => reading(name, help, flow[figure]));
}
