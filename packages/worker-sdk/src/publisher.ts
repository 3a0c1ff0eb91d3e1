// `publish` and `send` for messages that are stored now and published later, by a schedule or an outbox.
import { type AnyExchange, type Arrival, type BodyOf, exchangeName, type KeyOf } from "./contracts/exchange.js";
import { checkArrival, schemaForKey } from "./contracts/outgoing.js";
import { type QueueRef, queueName } from "./contracts/queue.js";
import type { Schema } from "./contracts/schema.js";
import { PUBLISH_RULES, type PublishOptions, SEND_RULES, type SendOptions } from "./messages/properties.js";
import { check, checkOptions, TEXT } from "./options.js";
import { encodeMessage } from "./sender.js";
import type { RawMessage } from "./transport.js";

/** Takes messages as a connection does, and resolves once they are stored for later. */
export interface Publisher {
  publish<Target extends AnyExchange | string, Key extends KeyOf<Target>>(
    exchange: Target,
    routingKey: Key,
    body: BodyOf<Target, Key>,
    options?: PublishOptions,
  ): Promise<void>;
  send<Sent = unknown>(queue: QueueRef<Arrival, Sent>, body: NoInfer<Sent>, options?: SendOptions): Promise<void>;
}

/** `complete` may add to each message's options. */
export function publisherTo(
  store: (message: RawMessage, isMandatory: boolean) => Promise<void>,
  complete: (options: PublishOptions) => PublishOptions = (options) => options,
): Publisher {
  const submit = async (exchange: string, key: string, body: unknown, options: PublishOptions, schema?: Schema) => {
    const encoded = encodeMessage(exchange, key, body, complete(options));
    const message = { ...encoded, body: Buffer.from(encoded.body) };
    const checking = schema && checkArrival(schema, body, options, message);
    if (checking !== undefined) await checking;
    await store(message, options.mandatory ?? exchange === "");
  };
  return {
    async publish(exchange, routingKey, body, options = {}) {
      checkOptions("publish", options, PUBLISH_RULES);
      check("the routing key", routingKey, TEXT);
      const name = exchangeName(exchange);
      await submit(
        name,
        routingKey,
        body,
        options,
        typeof exchange === "string" ? undefined : schemaForKey(exchange, routingKey),
      );
    },
    async send(queue, body, options = {}) {
      checkOptions("send", options, SEND_RULES);
      await submit("", queueName(queue), body, options, typeof queue === "string" ? undefined : queue.options.schema);
    },
  };
}
