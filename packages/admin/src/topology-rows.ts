import {
  alternateOf,
  type Binding,
  type ConsumerState,
  type Definitions,
  type ExchangeDefinition,
  effectivePolicy,
  optionsInForce,
  type QueueDefinition,
  type QueueStatistics,
  queueTypeOf,
} from "@warrenmq/core";
import { tableToJson } from "./json.js";
import type { Arguments, BindingRow, ConsumerRow, ExchangeRow, QueueDefinitionRow, QueueRow } from "./rows.js";

export function exchangeRow(definitions: Definitions, exchange: ExchangeDefinition): ExchangeRow {
  const policy = definitions.policyOfExchange(exchange);
  return {
    vhost: definitions.vhost,
    name: exchange.name,
    type: exchange.type,
    durable: exchange.durable,
    auto_delete: exchange.autoDelete,
    internal: exchange.internal,
    arguments: tableToJson(exchange.arguments),
    policy: policy?.name ?? null,
    alternate_exchange: alternateOf(exchange, policy) ?? null,
  };
}

export function bindingRow(vhost: string, binding: Binding): BindingRow {
  return {
    vhost,
    source: binding.source,
    destination: binding.destination,
    destination_type: binding.destinationType,
    routing_key: binding.routingKey,
    arguments: tableToJson(binding.arguments),
  };
}

/** The binding that every queue has from the default exchange. */
export function implicitBindingRow(vhost: string, queue: string): BindingRow {
  return { vhost, source: "", destination: queue, destination_type: "queue", routing_key: queue, arguments: {} };
}

export function queueDefinitionRow(definitions: Definitions, queue: QueueDefinition): QueueDefinitionRow {
  const [policy, operatorPolicy] = [definitions.policyOfQueue(queue), definitions.operatorPolicyOfQueue(queue)];
  const [effective, type] = [effectivePolicy(policy, operatorPolicy), queueTypeOf(queue)];
  return {
    vhost: definitions.vhost,
    name: queue.name,
    type,
    durable: queue.durable,
    auto_delete: queue.autoDelete,
    exclusive: queue.owner !== undefined,
    owner_pid: queue.owner ?? null,
    // RabbitMQ shows the type among the arguments whether or not it was given.
    arguments: { ...tableToJson(queue.arguments), "x-queue-type": type },
    policy: policy?.name ?? null,
    operator_policy: operatorPolicy?.name ?? null,
    effective_policy_definition: effective?.definition ?? {},
    features: optionsInForce(queue, effective),
  };
}

export function queueRow(row: QueueDefinitionRow, statistics: QueueStatistics): QueueRow {
  // Adding this many fields to a spread copy takes V8 ten times as long, which shows at 10,000 queues.
  return Object.assign({}, row, {
    state: statistics.paused ? ("paused" as const) : ("running" as const),
    messages: statistics.ready + statistics.unacked,
    messages_ready: statistics.ready,
    messages_unacknowledged: statistics.unacked,
    messages_delayed: statistics.delayed,
    messages_retrying: statistics.retrying,
    dead_letters_dropped: statistics.deadLettersDropped,
    messages_dlx: statistics.deadLettersWaiting,
    messages_key_blocked: statistics.keyBlocked,
    message_bytes_ready: statistics.readyBytes,
    consumers: statistics.consumers,
    oldest_message_age_ms: statistics.oldestAgeMs ?? null,
    message_stats: {
      publish: statistics.published,
      deliver_get: statistics.delivered,
      ack: statistics.acked,
      redeliver: statistics.redelivered,
      dead_letter: statistics.deadLettered,
      deduplicate: statistics.deduplicated,
    },
  });
}

/** AMQP has no larger prefetch, and shows an unlimited one as 0. */
const LARGEST_SHOWN_PREFETCH = 65_535;

/** What a subscription may say of itself, for listings. */
interface ConsumerLabels {
  readonly channel?: string;
  readonly consumerTag?: string;
  readonly noAck?: boolean;
  readonly arguments?: Arguments;
}

export function consumerRow(definitions: Definitions, queue: QueueDefinition, consumer: ConsumerState): ConsumerRow {
  const labels: ConsumerLabels = consumer.labels;
  return {
    vhost: definitions.vhost,
    queue_name: queue.name,
    consumer_tag: labels.consumerTag ?? "",
    channel_pid: labels.channel ?? consumer.session,
    ack_required: !labels.noAck,
    exclusive: consumer.exclusive,
    prefetch_count: consumer.prefetch > LARGEST_SHOWN_PREFETCH ? 0 : consumer.prefetch,
    active: consumer.active,
    arguments: labels.arguments ?? {},
    consumer_timeout: Number(
      labels.arguments?.["x-consumer-timeout"] ?? definitions.settingsOf(queue).consumerTimeoutMs,
    ),
  };
}
