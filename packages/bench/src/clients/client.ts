/** How a load process reaches a subject. */
export interface Endpoint {
  readonly client: "sdk" | "amqp" | "bullmq" | "jetstream";
  readonly url: string;
  readonly queueType?: "classic" | "quorum";
}

export interface Binding {
  readonly key: string;
  readonly arguments?: Readonly<Record<string, string>>;
}

export interface QueuePlan {
  readonly name: string;
  readonly arguments: Readonly<Record<string, string | number>>;
  readonly bindings: readonly Binding[];
}

export interface Topology {
  readonly exchange: string;
  readonly type: "topic" | "fanout" | "headers" | "x-consistent-hash";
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

export interface Publishing {
  readonly inFlight: number;
  readonly transactions?: boolean;
}

/** The SDK's default. */
export const BATCH_SIZE = 100;

/** A worker's options. One that is left out has the SDK's default, and the other clients follow that. */
export interface Consuming {
  /** Default 1. */
  readonly concurrency?: number;
  /** 0 is unlimited. Default: `concurrency`. */
  readonly prefetch?: number;
  /** Default: the broker pushes messages, and each is settled on its own. */
  readonly receiving?: "get" | "batches";
}

export type Verdict = "ack" | "reject" | "retry";

/** One connection to a broker. Every subject is driven through this, by the same load code. */
export interface Client {
  declare(topology: Topology): Promise<void>;
  remove(topology: Topology): Promise<void>;
  publisher(topology: Topology, options: Publishing): Promise<Publish>;
  /** Settles each message as `handle` says. */
  consume(queue: string, options: Consuming, handle: (body: Buffer) => Verdict): Promise<void>;
  /** Ends all consuming, with every ack sent. */
  cancel(): Promise<void>;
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
