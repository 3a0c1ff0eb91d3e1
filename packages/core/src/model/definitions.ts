import type { ExchangeType, RetryPolicy } from "@warrenmq/base";
import type { FieldTable } from "@warrenmq/wire";

export type { ExchangeType, RetryPolicy };

export interface ExchangeDefinition {
  readonly name: string;
  readonly type: ExchangeType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
}

export interface QueueDefinition {
  /** The incarnation: a queue that is deleted and declared again has a new id. */
  readonly id: string;
  readonly name: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  /** The connection that an exclusive queue belongs to. */
  readonly owner?: string;
  readonly arguments: FieldTable;
}

export interface Binding {
  readonly source: string;
  readonly destinationType: "queue" | "exchange";
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

export interface Policy {
  readonly name: string;
  readonly pattern: string;
  readonly applyTo: "all" | "queues" | "classic_queues" | "quorum_queues" | "exchanges";
  readonly priority: number;
  readonly definition: Readonly<Record<string, unknown>>;
}

/** What a publisher needs to know of a queue. */
export interface Destination {
  readonly id: string;
  /** A batch may be sorted by priority, up to this one. 0 where the order of arrival matters. */
  readonly topPriority: number;
}

/** What a queue's arguments and its policy come to. The queue engine reads nothing else. */
export interface QueueSettings {
  readonly type: "classic" | "quorum";
  readonly messageTtlMs?: number;
  readonly expiresMs?: number;
  readonly deadLetterExchange?: string;
  readonly deadLetterRoutingKey?: string;
  /** Dead letters wait until a queue takes them. */
  readonly deadLettersWait?: true;
  readonly maxLength?: number;
  readonly maxLengthBytes?: number;
  readonly overflow?: "drop-head" | "reject-publish" | "reject-publish-dlx";
  readonly maxPriority?: number;
  /** Returns allowed before the message is dead-lettered. */
  readonly deliveryLimit?: number;
  readonly singleActiveConsumer?: boolean;
  readonly consumerTimeoutMs: number;
  readonly retry?: RetryPolicy;
  /** The header whose value is the ordering key. */
  readonly orderedBy?: string;
  readonly dedupWindowMs?: number;
  readonly rateLimit?: { readonly count: number; readonly intervalMs: number };
  readonly maxConcurrency?: number;
}

export type DeathReason = "rejected" | "expired" | "maxlen" | "delivery_limit";
