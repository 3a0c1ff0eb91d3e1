// What listings return. Fields carry RabbitMQ's names, so that mqctl's columns and the HTTP API's JSON are the rows
// themselves. Every row is plain JSON.

import type { MessageCounts } from "./traffic.js";

export type Arguments = Readonly<Record<string, unknown>>;

export interface VhostRow {
  readonly name: string;
  readonly description: string;
  readonly tags: readonly string[];
  readonly default_queue_type: "classic" | "quorum";
  readonly protected_from_deletion: boolean;
}

export interface UserRow {
  readonly name: string;
  readonly tags: readonly string[];
  /** Empty for a user who cannot log in with a password. */
  readonly password_hash: string;
  readonly hashing_algorithm: string;
  readonly limits: UserLimits;
}

export type UserLimits = { readonly "max-connections"?: number; readonly "max-channels"?: number };
export type VhostLimits = { readonly "max-connections"?: number; readonly "max-queues"?: number };

export interface PermissionRow {
  readonly user: string;
  readonly vhost: string;
  readonly configure: string;
  readonly write: string;
  readonly read: string;
}

export interface TopicPermissionRow {
  readonly user: string;
  readonly vhost: string;
  readonly exchange: string;
  readonly write: string;
  readonly read: string;
}

export interface PolicyRow {
  readonly vhost: string;
  readonly name: string;
  readonly pattern: string;
  readonly "apply-to": string;
  readonly definition: Arguments;
  readonly priority: number;
}

export interface GlobalParameterRow {
  readonly name: string;
  readonly value: unknown;
}

export interface ParameterRow extends GlobalParameterRow {
  readonly vhost: string;
  readonly component: string;
}

export interface ExchangeRow {
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly internal: boolean;
  readonly arguments: Arguments;
  readonly policy: string | null;
  /** From the argument or the policy. */
  readonly alternate_exchange: string | null;
}

export interface BindingRow {
  readonly vhost: string;
  readonly source: string;
  readonly destination: string;
  readonly destination_type: "queue" | "exchange";
  readonly routing_key: string;
  readonly arguments: Arguments;
}

/** A queue as it was declared. Listing these does not touch the queues themselves. */
export interface QueueDefinitionRow {
  readonly vhost: string;
  readonly name: string;
  readonly type: "classic" | "quorum";
  readonly durable: boolean;
  readonly auto_delete: boolean;
  readonly exclusive: boolean;
  /** The connection that an exclusive queue belongs to. */
  readonly owner_pid: string | null;
  readonly arguments: Arguments;
  readonly policy: string | null;
  readonly operator_policy: string | null;
  readonly effective_policy_definition: Arguments;
  /** The options in force, from arguments and policy together, by policy key: `{"retry-max-attempts": 5}`. */
  readonly features: Arguments;
}

export interface QueueRow extends QueueDefinitionRow {
  readonly state: "running" | "paused";
  /** Ready and unacknowledged. */
  readonly messages: number;
  readonly messages_ready: number;
  readonly messages_unacknowledged: number;
  /** Published with a delay that has not passed. */
  readonly messages_delayed: number;
  /** Sitting out a retry delay. */
  readonly messages_retrying: number;
  /** Ready, and known to be waiting for an earlier message of their ordering key. */
  readonly messages_key_blocked: number;
  /** Dead letters that wait for a queue to take them. */
  readonly messages_dlx: number;
  /** How many of its dead letters no queue has taken. */
  readonly dead_letters_dropped: number;
  readonly message_bytes_ready: number;
  /** Totals since the queue was declared. */
  readonly message_stats: Readonly<
    Record<"publish" | "deliver_get" | "ack" | "redeliver" | "dead_letter" | "deduplicate", number>
  >;
  readonly consumers: number;
  readonly oldest_message_age_ms: number | null;
}

export interface ConsumerRow {
  readonly vhost: string;
  readonly queue_name: string;
  readonly consumer_tag: string;
  /** The name of the channel, or of the SDK connection. */
  readonly channel_pid: string;
  readonly ack_required: boolean;
  readonly exclusive: boolean;
  readonly prefetch_count: number;
  readonly active: boolean;
  /** In milliseconds. */
  readonly consumer_timeout: number;
  readonly arguments: Arguments;
}

export interface ConnectionRow {
  /** Unique among all processes. For AMQP, `PEER_HOST:PEER_PORT -> HOST:PORT`. */
  readonly name: string;
  readonly vhost: string;
  readonly user: string;
  readonly protocol: "AMQP 0-9-1" | "Warren SDK";
  readonly state: "running" | "blocking" | "blocked" | "closing";
  /** Milliseconds since 1970. */
  readonly connected_at: number;
  readonly channels: number;
  readonly client_properties: Arguments;
  /** The process that holds the connection. The listing fills it in. */
  readonly node?: string;
  readonly host?: string;
  readonly port?: number;
  readonly peer_host?: string;
  readonly peer_port?: number;
  readonly ssl?: boolean;
  readonly auth_mechanism?: string;
  /** The heartbeat, in seconds. */
  readonly timeout?: number;
  readonly frame_max?: number;
  readonly channel_max?: number;
  readonly recv_oct?: number;
  readonly send_oct?: number;
}

export interface ChannelRow {
  /** `CONNECTION (NUMBER)`. An SDK connection is its own only channel, under the same name. */
  readonly name: string;
  readonly connection: string;
  readonly number: number;
  readonly vhost: string;
  readonly user: string;
  readonly confirm: boolean;
  readonly transactional: boolean;
  readonly consumer_count: number;
  readonly messages_unacknowledged: number;
  readonly messages_unconfirmed: number;
  readonly messages_uncommitted: number;
  readonly acks_uncommitted: number;
  readonly prefetch_count: number;
  readonly global_prefetch_count: number;
  /** Totals since the channel opened. An SDK connection has those of publishing. */
  readonly message_stats?: Partial<MessageCounts>;
  /** The process that holds the channel. The listing fills it in. */
  readonly node?: string;
}

/** Picks the connections that match every field given. */
export interface ConnectionFilter {
  readonly name?: string;
  readonly vhost?: string;
  readonly user?: string;
}

/** The connections that one gateway or SDK client holds. */
export interface ClientProvider {
  connections(): Iterable<ConnectionRow>;
  channels(): Iterable<ChannelRow>;
  close(connectionName: string, reason: string): void;
}

export interface Finding {
  readonly check: string;
  readonly level: "ok" | "warning" | "problem";
  readonly detail: string;
  readonly remedy?: string;
}
