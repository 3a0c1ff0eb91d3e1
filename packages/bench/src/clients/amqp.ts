import { connect } from "amqplib";
import type { Endpoint, QueuePlan, RoutingClient } from "./client.js";

const DIRECT_REPLY_TO = "amq.rabbitmq.reply-to";
const PERSISTENT = { persistent: true };

/** amqplib, the same for Warren's gateway and for RabbitMQ. */
export async function connectAmqp({ url, queueType }: Endpoint): Promise<RoutingClient> {
  const connection = await connect(url, { noDelay: true });
  const control = await connection.createChannel();
  // Both failures also reject whatever is under way, or show as messages that never arrive.
  for (const emitter of [connection, control]) emitter.on("error", (error: Error) => console.error(error.message));

  async function declareQueue(exchange: string, queue: QueuePlan): Promise<void> {
    const type = queueType && { "x-queue-type": queueType };
    await control.assertQueue(queue.name, { durable: true, arguments: { ...type, ...queue.arguments } });
    for (const key of queue.bindings) await control.bindQueue(queue.name, exchange, key);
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
    async publisher({ exchange }) {
      const channel = await connection.createConfirmChannel();
      return (routingKey, body, options, confirmed) => {
        channel.publish(exchange, routingKey, body, options ? { ...PERSISTENT, ...options } : PERSISTENT, confirmed);
      };
    },
    async consume(queue, prefetch, handle) {
      const channel = await connection.createChannel();
      await channel.prefetch(prefetch);
      await channel.consume(queue, (message) => {
        if (!message) return;
        const verdict = handle(message.content);
        if (verdict === "ack") channel.ack(message);
        else channel.reject(message, verdict === "retry");
      });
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
      await declareQueue(exchange, { name, arguments: {}, bindings: [name] });
      await control.deleteQueue(name);
    },
    close: () => connection.close(),
  };
}
