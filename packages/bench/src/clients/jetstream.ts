import {
  AckPolicy,
  type ConsumerMessages,
  jetstream,
  jetstreamManager,
  RetentionPolicy,
  StorageType,
} from "@nats-io/jetstream";
import { connect, createInbox } from "@nats-io/transport-node";
import type { Client, Endpoint } from "./client.js";

/** A work-queue stream on file storage, read by a durable pull consumer with explicit acks. */
export async function connectJetstream({ url }: Endpoint): Promise<Client> {
  const connection = await connect({ servers: url, noAsyncTraces: true });
  const client = jetstream(connection);
  const manager = await jetstreamManager(connection);
  const consuming: ConsumerMessages[] = [];

  return {
    async declare({ exchange, queues }) {
      for (const { name, bindings } of queues) {
        await manager.streams.add({
          name,
          subjects: bindings.map(({ key }) => `${exchange}.${key}`),
          storage: StorageType.File,
          retention: RetentionPolicy.Workqueue,
        });
      }
    },
    async remove({ queues }) {
      for (const { name } of queues) await manager.streams.delete(name);
    },
    async publisher({ exchange }) {
      // The same exchange of messages as `client.publish`, whose timer for each call makes the publisher the limit.
      const inbox = createInbox();
      const waiting = new Map<string, (error?: unknown) => void>();
      let sent = 0;
      connection.subscribe(`${inbox}.*`, {
        callback(error, reply) {
          if (error) throw error;
          const answer = reply.string();
          const stored = answer !== "" && !answer.includes('"error"');
          waiting.get(reply.subject)?.(stored ? undefined : new Error(`JetStream refused a message: ${answer}`));
          waiting.delete(reply.subject);
        },
      });
      return (routingKey, body, _options, confirmed) => {
        const reply = `${inbox}.${sent++}`;
        waiting.set(reply, confirmed);
        connection.publish(`${exchange}.${routingKey}`, body, { reply });
      };
    },
    async consume(stream, { concurrency = 1, prefetch = concurrency }, handle) {
      const { name } = await manager.consumers.add(stream, {
        durable_name: "load",
        ack_policy: AckPolicy.Explicit,
        max_ack_pending: prefetch,
      });
      const consumer = await client.consumers.get(stream, name);
      const messages = await consumer.consume({
        max_messages: prefetch,
        callback(message) {
          handle(Buffer.from(message.data.buffer, message.data.byteOffset, message.data.length));
          message.ack();
        },
      });
      consuming.push(messages);
    },
    async cancel() {
      await Promise.all(consuming.splice(0).map((messages) => messages.close()));
      await connection.flush();
    },
    close: () => connection.close(),
  };
}
