/** How a load process reaches a subject. */
export interface Endpoint {
  readonly client: "sdk" | "amqp" | "bullmq" | "jetstream";
  readonly url: string;
  readonly queueType?: "classic" | "quorum";
}

export interface QueuePlan {
  readonly name: string;
  readonly arguments: Readonly<Record<string, string | number>>;
  readonly bindings: readonly string[];
}

export interface Topology {
  readonly exchange: string;
  readonly type: "topic" | "fanout";
  readonly queues: readonly QueuePlan[];
}

export interface MessageOptions {
  readonly priority?: number;
  readonly messageId?: string;
  readonly headers?: Readonly<Record<string, string | number>>;
}

/** Sends one persistent message, and calls `confirmed` when the broker has answered for it. */
export type Publish = (
  routingKey: string,
  body: Buffer,
  options: MessageOptions | undefined,
  confirmed: (error?: unknown) => void,
) => void;

export type Verdict = "ack" | "reject" | "retry";

/** One connection to a broker. Every subject is driven through this, by the same load code. */
export interface Client {
  declare(topology: Topology): Promise<void>;
  remove(topology: Topology): Promise<void>;
  publisher(topology: Topology): Promise<Publish>;
  /** Settles each message on its own, as `handle` says. */
  consume(queue: string, prefetch: number, handle: (body: Buffer) => Verdict): Promise<void>;
  close(): Promise<void>;
}

/** What only the brokers with RabbitMQ's model can do. */
export interface RoutingClient extends Client {
  /** Answers each request on `queue` with its own body. */
  echo(queue: string): Promise<void>;
  caller(queue: string): Promise<(body: Buffer) => Promise<Buffer>>;
  /** Declares a durable queue, binds it to `exchange` and deletes it. */
  churn(exchange: string, queue: string): Promise<void>;
}
