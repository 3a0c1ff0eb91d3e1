import type { Verdict } from "@warrenmq/base";
import { type AnyExchange, type Arrival, type BodyOf, Exchange, type KeyOf } from "../contracts/exchange.js";
import { schemaForKey } from "../contracts/outgoing.js";
import { type QueueRef, queueName } from "../contracts/queue.js";
import type { OutputOf, Schema } from "../contracts/schema.js";
import type { Message, MessageOf } from "../messages/message.js";
import { SEND_RULES, type SendOptions } from "../messages/properties.js";
import { ReceivedMessage } from "../messages/received.js";
import { checkOptions, FLAG, integer } from "../options.js";
import { encodeMessage } from "../sender.js";

export interface TestMessageOptions extends SendOptions {
  /** Default 1. */
  readonly attempt?: number;
  /** Default: true after the first attempt. */
  readonly redelivered?: boolean;
}

/** The method that settled a message, and what it was given. */
export type Outcome =
  | { readonly type: "ack" | "nack" | "reject" }
  | { readonly type: "retry" | "deadLetter"; readonly reason: string }
  | { readonly type: "postpone"; readonly delayMs: number };

export type TestMessage<Received = Message> = Received & {
  /** Undefined until one of the message's own methods settles it. */
  readonly outcome: Outcome | undefined;
  /** Aborts its `signal`. */
  abort(reason: Error): void;
};

type Arrived<Target, Key> = Target extends { readonly contract?: infer Contract }
  ? OutputOf<NonNullable<Contract>[Key & keyof NonNullable<Contract>]>
  : unknown;

function outcomeOf(settled: Verdict | undefined): Outcome {
  if (settled === undefined) return { type: "ack" };
  if (settled.verdict === "postpone") return { type: "postpone", delayMs: settled.delayMs };
  if (settled.verdict === "fail") return { type: "retry", reason: settled.error };
  if (settled.verdict === "bury") return { type: "deadLetter", reason: settled.error };
  return { type: settled.verdict === "reject" ? "reject" : "nack" };
}

async function arrive(
  exchange: string,
  routingKey: string,
  schema: Schema | undefined,
  body: unknown,
  options: TestMessageOptions = {},
): Promise<TestMessage> {
  checkOptions("messageFor", options, { ...SEND_RULES, attempt: integer(1), redelivered: FLAG });
  const { attempt = 1, redelivered = attempt > 1 } = options;
  const facts = { failedAttempts: attempt - 1, redelivered, abandoned: false, enqueuedAt: Date.now() };
  const settle = (_: unknown, verdict?: Verdict): void => {
    message.outcome ??= outcomeOf(verdict);
  };
  const received = new ReceivedMessage({ ...encodeMessage(exchange, routingKey, body, options), ...facts }, { settle });
  const message = Object.assign(received, { outcome: undefined as Outcome | undefined });
  if (schema) await message.validate(schema);
  return message;
}

/** What a handler would get after `send` or `publish` with these arguments: encoded, decoded and validated. */
export function messageFor<Arrives extends Arrival = Arrival, Sent = unknown>(
  queue: QueueRef<Arrives, Sent>,
  body: NoInfer<Sent>,
  options?: TestMessageOptions,
): Promise<TestMessage<MessageOf<Arrives>>>;
export function messageFor<Target extends AnyExchange, Key extends KeyOf<Target>>(
  exchange: Target,
  routingKey: Key,
  body: BodyOf<Target, Key>,
  options?: TestMessageOptions,
): Promise<TestMessage<Message<Arrived<Target, Key>, Key>>>;
export async function messageFor(target: unknown, ...rest: unknown[]): Promise<unknown> {
  if (target instanceof Exchange) {
    const [key, body, options] = rest as [string, unknown, TestMessageOptions?];
    return arrive(target.name, key, schemaForKey(target, key), body, options);
  }
  const [queue, body, options] = [target, ...rest] as [QueueRef, unknown, TestMessageOptions?];
  return arrive("", queueName(queue), typeof queue === "string" ? undefined : queue.options.schema, body, options);
}
