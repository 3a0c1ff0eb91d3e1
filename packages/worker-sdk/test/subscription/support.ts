import { randomToken } from "@warrenmq/base";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { Subscription } from "@warrenmq/worker-sdk/subscription";

export const numberOf = (delivery) => Number.parseInt(delivery.body.toString(), 10);
export const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);

/** A new queue, with short ways to publish numbered messages to it and to consume them. */
export async function openQueue(broker, args = {}, declaration = {}) {
  const vhost = broker.vhost();
  const { definition } = await vhost.queues.declare({
    name: randomToken(),
    arguments: tableFromPlain(args),
    ...declaration,
  });
  return attach(broker, definition);
}

export function attach(broker, definition) {
  const vhost = broker.vhost();
  const { name } = definition;
  const publisher = vhost.publisher();
  const send = (number, properties = {}, size = 0) =>
    publisher.send({
      exchange: "",
      routingKey: name,
      properties: encodeProperties(properties),
      body: Buffer.from(String(number).padEnd(size)),
    });
  return {
    name,
    definition,
    send,
    sendAll: (numbers) => Promise.all(numbers.map((number) => send(number))),
    statistics: () => vhost.contents.statistics(definition),
    async peek({ delayed = false } = {}) {
      const messages = [];
      for await (const { message } of vhost.contents.peek(name, { limit: 100_000, delayed })) messages.push(message);
      return messages;
    },
    async consume({ autoAck = false, ...options } = {}) {
      const received = [];
      const endings = [];
      const sink = {
        deliver(delivery) {
          received.push(delivery);
          if (autoAck) subscription.ack(delivery);
          return true;
        },
        ended: (ending) => endings.push(ending),
      };
      const subscription = await Subscription.open(vhost, { queue: name, sink, ...options });
      subscription.resume();
      return { subscription, received, endings, numbers: () => received.map(numberOf) };
    },
  };
}

/** The keys that belong to the queue, on every primary. */
export async function keysOf(deployment, { id }) {
  const primaries = await deployment.primaries();
  const found = await Promise.all(primaries.map((node) => node.command("KEYS", `*:q:${id}*`)));
  return found.flat();
}
