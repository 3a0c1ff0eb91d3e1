import { connect } from "amqplib";
import type { Client } from "./client.js";

/** It never reconnects: the connection must outlast every fault but the death of its server. */
export async function connectAmqp(url: string): Promise<Client> {
  const connection = await connect(url, { noDelay: true });
  let isClosing = false;
  const die = (reason: unknown): void => {
    if (!isClosing) throw new Error(`AMQP: ${reason}`);
  };
  connection.on("error", die).on("close", () => die("the connection closed"));
  const channel = await connection.createConfirmChannel();
  channel.on("error", die);

  return {
    publish: ({ exchange, routingKey, body, ...properties }) =>
      new Promise((resolve) => {
        // A nack does not say that the message was not stored.
        channel.publish(exchange, routingKey, body, properties, (error) => resolve(error ? "unknown" : "confirmed"));
      }),
    async consume(queue, prefetch, handler) {
      await channel.prefetch(prefetch);
      await channel.consume(queue, (message) => {
        if (!message) return die(`the consumer of ${queue} was cancelled`);
        void handler(message.content, message.fields.redelivered).then((verdict) => {
          if (isClosing) return;
          if (verdict === "acked") channel.ack(message);
          else channel.reject(message, verdict === "failed");
        });
      });
    },
    declareQueue: async (queue, options) => void (await channel.assertQueue(queue, options)),
    deleteQueue: async (queue) => void (await channel.deleteQueue(queue)),
    bind: async (queue, exchange, routingKey) => void (await channel.bindQueue(queue, exchange, routingKey)),
    unbind: async (queue, exchange, routingKey) => void (await channel.unbindQueue(queue, exchange, routingKey)),
    async close() {
      isClosing = true;
      await connection.close();
    },
  };
}
