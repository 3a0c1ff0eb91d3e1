import { connect, defineExchange, defineQueue, type Message } from "@warrenmq/worker-sdk";
import type { Endpoint, RoutingClient } from "./client.js";
import { poll } from "./polling.js";

export async function connectSdk({ url }: Endpoint): Promise<RoutingClient> {
  const connection = await connect(url);
  const stops: (() => Promise<void>)[] = [];

  async function cancel(): Promise<void> {
    await Promise.all(stops.splice(0).map((stop) => stop()));
    await connection.flush();
  }

  return {
    async declare({ exchange, type, queues }) {
      const source = defineExchange(exchange, { type });
      await connection.declare(
        source,
        ...queues.map((queue) =>
          defineQueue(queue.name, {
            arguments: queue.arguments,
            bindings: queue.bindings.map(({ key, ...options }) => source.on(key, options)),
          }),
        ),
      );
    },
    async remove({ exchange, queues }) {
      await Promise.all(queues.map(({ name }) => connection.deleteQueue(name)));
      await connection.deleteExchange(exchange);
    },
    async publisher({ exchange }) {
      return (routingKey, body, options, confirmed) => {
        connection.publish(exchange, routingKey, body, options).then(() => confirmed(), confirmed);
      };
    },
    async consume(queue, { concurrency, prefetch, receiving }, handle) {
      const options = { concurrency, prefetch: prefetch === 0 ? Infinity : prefetch };
      const work = (message: Pick<Message, "raw" | "nack">): void => {
        const verdict = handle(message.raw);
        if (verdict !== "ack") message.nack({ requeue: verdict === "retry" });
      };
      const take = async (): Promise<boolean> => {
        const message = await connection.get(queue);
        if (message) work(message);
        message?.ack();
        return message !== undefined;
      };
      if (receiving === "get") stops.push(poll(take));
      else {
        const consumer = await (receiving === "batches"
          ? connection.consumeBatches(queue, options, (batch) => batch.forEach(work))
          : connection.consume(queue, options, work));
        stops.push(() => consumer.close());
      }
    },
    async echo(queue) {
      await connection.serve(queue, { concurrency: 100 }, (body) => body);
    },
    async caller(queue) {
      return (body) => connection.call(queue, body) as Promise<Buffer>;
    },
    async churn(exchange, queue) {
      await connection.declare(defineQueue(queue));
      await connection.bind(queue, exchange, queue);
      await connection.deleteQueue(queue);
    },
    cancel,
    close: () => cancel().then(() => connection.close()),
  };
}
