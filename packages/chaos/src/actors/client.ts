export interface Publication {
  readonly exchange: string;
  readonly routingKey: string;
  readonly body: Buffer;
  readonly headers?: Record<string, string | number> | undefined;
  readonly priority?: number | undefined;
  readonly messageId?: string | undefined;
}

export type Outcome = "confirmed" | "refused" | "unknown";
export type Verdict = "acked" | "failed" | "rejected";
export type Handler = (body: Buffer, redelivered: boolean) => Promise<Verdict>;

/** What an actor does to the broker, over the SDK or AMQP alike. */
export interface Client {
  publish(publication: Publication): Promise<Outcome>;
  consume(queue: string, prefetch: number, handler: Handler): Promise<void>;
  declareQueue(queue: string, options: { exclusive?: boolean; autoDelete?: boolean }): Promise<void>;
  deleteQueue(queue: string): Promise<void>;
  bind(queue: string, exchange: string, routingKey: string): Promise<void>;
  unbind(queue: string, exchange: string, routingKey: string): Promise<void>;
  close(): Promise<void>;
}
