import { connect, defineExchange, defineQueue } from "@warrenmq/worker-sdk";
import type { Endpoint, RoutingClient } from "./client.js";

export async function connectSdk({ url }: Endpoint): Promise<RoutingClient> {
  const connection = await connect(url);

  return {
    async declare({ exchange, type, queues }) {
      const source = defineExchange(exchange, { type });
      await connection.declare(
        source,
        ...queues.map((queue) =>
          defineQueue(queue.name, {
            arguments: queue.arguments,
            bindings: queue.bindings.map((key) => source.on(key)),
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
    async consume(queue, prefetch, handle) {
      await connection.consume(queue, { prefetch, concurrency: prefetch }, (message) => {
        const verdict = handle(message.raw);
        if (verdict !== "ack") message.nack({ requeue: verdict === "retry" });
      });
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
    close: () => connection.close(),
  };
}
