/** The part of the management API's JSON that the page reads. The server's replies are type-checked against it. */

export type Table = Record<string, unknown>;

export interface Page<Item> {
  items: Item[];
  page: number;
  page_count: number;
  page_size: number;
  item_count: number;
  filtered_count: number;
  total_count: number;
}

export interface Details {
  rate: number;
  /** Newest first. */
  samples?: { sample: number; timestamp: number }[];
}

type Measured<Name extends string> = Record<Name, number> & Record<`${Name}_details`, Details>;

export type MessageStats = Measured<"publish" | "deliver_get" | "ack" | "redeliver" | "dead_letter" | "deduplicate">;
export type Backlog = Measured<"messages" | "messages_ready" | "messages_unacknowledged" | "messages_delayed">;

export interface Identity {
  name: string;
  tags: readonly string[];
}

export interface Whoami extends Identity {
  /** Those whose queues and exchanges the user may list. */
  vhosts: string[];
}

export interface Failures {
  messages_retrying: number;
  /** Waiting in a dead-letter queue that nothing attends to. */
  messages_dead: number;
}

export interface Overview {
  product_version: string;
  message_stats: MessageStats;
  queue_totals: Backlog & Failures;
  /** Those with the most retrying and dead messages, among the queues that the user may list. */
  failing_queues: (Failures & { vhost: string; name: string })[];
  object_totals: Record<"connections" | "channels" | "exchanges" | "queues" | "consumers", number>;
}

export interface Node {
  name: string;
  replicas: number;
  running: boolean;
  redis_version: string;
  mem_used: number;
  mem_limit: number;
  mem_alarm: boolean;
  /** Known only to the server that embeds this Redis. */
  disk_free?: number;
  disk_free_limit?: number;
  disk_free_alarm: boolean;
}

export interface Health {
  status: "ok" | "failed";
  reason?: string;
}

export interface Queue extends Backlog, Failures {
  name: string;
  vhost: string;
  type: string;
  state: "running" | "paused";
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  arguments: Table;
  policy: string | null;
  consumers: number;
  messages_key_blocked: number;
  message_bytes_ready: number;
  oldest_message_age_ms: number | null;
  message_stats: MessageStats;
  /** The options in force, from arguments and policy together, by policy key. */
  features: Table;
  consumer_details?: Consumer[];
  /** The queues that this one's dead letters go to. Listings leave out this and the next. */
  dead_letter_targets?: readonly string[];
  /** The queues whose dead letters come here. */
  dead_letter_sources?: readonly string[];
}

export interface Consumer {
  consumer_tag: string;
  queue: { name: string; vhost: string };
  channel_details: { name: string; connection_name: string; number: number };
  ack_required: boolean;
  prefetch_count: number;
  active: boolean;
  activity_status: string;
}

export interface Message {
  exchange: string;
  routing_key: string;
  properties: { headers?: Table } & Table;
  payload: string;
  payload_bytes: number;
  payload_encoding: "string" | "base64";
}

/** A message as it lies in its queue. */
export interface StoredMessage extends Message {
  id: string;
  state: string;
  /** Null while it is delayed. */
  enqueued_at: number | null;
  failed_attempts: number;
  due_at?: number;
}

export interface MessagePage {
  items: StoredMessage[];
  /** The offset to read on from. */
  next: number | null;
  /** More follow, too far back to be reached. */
  is_cut?: boolean;
}

export interface Transfer {
  moved: number;
  /** The queues whose length limits left messages where they were. */
  full: string[];
  /** Messages that a replay left, since they never died or their queue is gone. */
  skipped: number;
}

export interface Exchange {
  name: string;
  vhost: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Table;
}

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Table;
  properties_key: string;
}

export interface RouteLink extends Omit<Binding, "vhost" | "properties_key"> {
  /** The link is an alternate exchange, not a binding. */
  alternate: boolean;
  followed: boolean;
}

/** Where a message would go, and a drawable share of the vhost's bindings. */
export interface Route {
  queues: string[];
  exchanges: { name: string; type: string }[];
  links: RouteLink[];
  links_omitted: number;
}

export interface Connection {
  name: string;
  vhost: string;
  user: string;
  protocol: string;
  state: string;
  ssl: boolean;
  channels: number;
  connected_at: number;
  client_properties: Table;
}

export interface Policy {
  vhost: string;
  name: string;
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Table;
}

export interface PolicyLoss {
  queue: string;
  setting: "max-length" | "max-length-bytes" | "message-ttl" | "expires";
  limit: number;
  /** In bytes for a size limit, and otherwise in messages. */
  holds: number;
}

export interface PolicyPreview {
  /** The queues whose settings would change. */
  changed: string[];
  losses: PolicyLoss[];
}

export interface Permission {
  user: string;
  vhost: string;
  configure: string;
  write: string;
  read: string;
}

export interface Schedule {
  vhost: string;
  name: string;
  exchange: string;
  routing_key: string;
  cron?: string;
  time_zone?: string;
  every_ms?: number;
  payload: string;
  properties: { headers?: Table } & Table;
  next_at?: number;
  state: "running" | "stuck" | "unroutable";
}

export interface Bridge {
  vhost: string;
  name: string;
  direction: "to-bullmq" | "from-bullmq";
  /** A bridge from BullMQ may feed an exchange instead. */
  queue?: string;
  exchange?: string;
  bullmq_queue: string;
  state: "running" | "failing" | "no server";
  error?: string;
  moved: number;
}
