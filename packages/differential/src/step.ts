import type { Options } from "amqplib";

export type Table = Record<string, unknown>;

/** One thing that a client does. In names, `$` stands for a prefix that is new for each run. */
export type Action =
  | { do: "declareQueue"; queue: string; durable: boolean; exclusive: boolean; autoDelete: boolean; arguments: Table }
  | { do: "checkQueue" | "purge"; queue: string }
  | { do: "deleteQueue"; queue: string; ifUnused: boolean; ifEmpty: boolean }
  | { do: "declareExchange"; exchange: string; type: string; autoDelete: boolean; internal: boolean; arguments: Table }
  | { do: "checkExchange"; exchange: string }
  | { do: "deleteExchange"; exchange: string; ifUnused: boolean }
  | {
      do: "bindQueue" | "unbindQueue" | "bindExchange" | "unbindExchange";
      source: string;
      destination: string;
      key: string;
      arguments: Table;
    }
  | { do: "publish"; exchange: string; key: string; count: number; bytes: number; options: Options.Publish }
  | { do: "get"; queue: string; noAck: boolean }
  | { do: "consume"; queue: string; noAck: boolean; exclusive: boolean; priority: number }
  /** `pick` counts round the channel's consumers or unsettled deliveries, so that it fits whatever came before. */
  | { do: "cancel"; pick: number }
  | { do: "ack" | "nack" | "reject"; pick: number; multiple: boolean; requeue: boolean }
  | { do: "qos"; prefetch: number; global: boolean }
  | { do: BareAction };

export type BareAction =
  "ackUnknown" | "recover" | "confirm" | "tx" | "commit" | "rollback" | "closeChannel" | "closeConnection";

export type Step = Action & { channel: number };

export type StepOf<Name extends Step["do"]> = Step & { do: Name };

/** Channels 0 and 1 share a connection; channel 2 has another. */
export function connectionOf(channel: number): number {
  return channel >> 1;
}
