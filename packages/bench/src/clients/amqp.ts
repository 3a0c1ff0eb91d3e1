import { type Channel, connect, type Message } from "amqplib";
import { BATCH_SIZE, type Endpoint, type Publish, type QueuePlan, type RoutingClient } from "./client.js";
import { confirmAll, gathering } from "./gathering.js";
import { poll } from "./polling.js";

const DIRECT_REPLY_TO = "amq.rabbitmq.reply-to";
const PERSISTENT = { persistent: true };

/** A method's class in the high half, and its number in the low. Its reply is the next number. */
const TX_SELECT = (90 << 16) + 10;
const TX_COMMIT = (90 << 16) + 20;

/** amqplib encodes the transaction methods, but has no function for them. */
const callMethod = (channel: Channel, method: number): Promise<unknown> =>
  (channel as unknown as { rpc(method: number, fields: object, reply: number): Promise<unknown> }).rpc(
    method,
    {},
    method + 1,
  );

/** Commits what was published in one turn of the event loop. */
async function inTransactions(channel: Channel, exchange: string): Promise<Publish> {
  await callMethod(channel, TX_SELECT);
  const commit = gathering<(error?: unknown) => void>(Infinity, (waiting) =>
    confirmAll(callMethod(channel, TX_COMMIT), waiting),
  );
  return (routingKey, body, options, confirmed) => {
    channel.publish(exchange, routingKey, body, { ...PERSISTENT, ...options });
    commit(confirmed);
  };
}

/** amqplib, the same for Warren's gateway and for RabbitMQ. */
export async function connectAmqp({ url, queueType }: Endpoint): Promise<RoutingClient> {
  const connection = await connect(url, { noDelay: true });
  const control = await connection.createChannel();
  const stops: (() => Promise<void>)[] = [];
  // Both failures also reject whatever is under way, or show as messages that never arrive.
  for (const emitter of [connection, control]) emitter.on("error", (error: Error) => console.error(error.message));

  async function declareQueue(exchange: string, queue: QueuePlan): Promise<void> {
    const type = queueType && { "x-queue-type": queueType };
    await control.assertQueue(queue.name, { durable: true, arguments: { ...type, ...queue.arguments } });
    for (const binding of queue.bindings) await control.bindQueue(queue.name, exchange, binding.key, binding.arguments);
  }

  async function cancel(): Promise<void> {
    for (const stop of stops.splice(0)) await stop();
  }

  return {
    async declare({ exchange, type, queues }) {
      await control.assertExchange(exchange, type, { durable: true });
      for (const queue of queues) await declareQueue(exchange, queue);
    },
    async remove({ exchange, queues }) {
      for (const queue of queues) await control.deleteQueue(queue.name);
      await control.deleteExchange(exchange);
    },
    async publisher({ exchange }, { transactions }) {
      if (transactions) return inTransactions(await connection.createChannel(), exchange);
      const channel = await connection.createConfirmChannel();
      return (routingKey, body, options, confirmed) => {
        channel.publish(exchange, routingKey, body, options ? { ...PERSISTENT, ...options } : PERSISTENT, confirmed);
      };
    },
    async consume(queue, { concurrency = 1, prefetch = concurrency, receiving }, handle) {
      const channel = await connection.createChannel();
      const work = (message: Message): void => {
        const verdict = handle(message.content);
        if (verdict === "ack") channel.ack(message);
        else channel.reject(message, verdict === "retry");
      };
      const workBatch = (batch: Message[]): void => {
        for (const { content } of batch) handle(content);
        channel.ack(batch.at(-1) as Message, true);
      };
      const take = async (): Promise<boolean> => {
        const message = await channel.get(queue);
        if (message) work(message);
        return message !== false;
      };
      if (receiving === "get") stops.push(poll(take));
      else {
        const receive = receiving === "batches" ? gathering(BATCH_SIZE, workBatch) : work;
        await channel.prefetch(receiving === "batches" ? BATCH_SIZE : prefetch);
        await channel.consume(queue, (message) => message && receive(message));
      }
      stops.push(() => channel.close());
    },
    async echo(queue) {
      await control.consume(queue, (request) => {
        if (!request) return;
        const { replyTo, correlationId } = request.properties;
        control.sendToQueue(replyTo, request.content, { correlationId });
        control.ack(request);
      });
    },
    async caller(queue) {
      const waiting = new Map<string, (body: Buffer) => void>();
      let calls = 0;
      await control.consume(
        DIRECT_REPLY_TO,
        (reply) => {
          if (!reply) return;
          waiting.get(reply.properties.correlationId)?.(reply.content);
          waiting.delete(reply.properties.correlationId);
        },
        { noAck: true },
      );
      return (body) =>
        new Promise((resolve) => {
          const correlationId = String(calls++);
          waiting.set(correlationId, resolve);
          control.sendToQueue(queue, body, { ...PERSISTENT, correlationId, replyTo: DIRECT_REPLY_TO });
        });
    },
    async churn(exchange, name) {
      await declareQueue(exchange, { name, arguments: {}, bindings: [{ key: name }] });
      await control.deleteQueue(name);
    },
    cancel,
    close: () => cancel().then(() => connection.close()),
  };
}
