import { hasCode } from "@warrenmq/base";
import { connect } from "@warrenmq/worker-sdk";
import type { Client, Outcome } from "./client.js";

/** These errors promise that nothing was stored, and the checker holds them to it. */
function outcomeOf(error: unknown): Outcome {
  if (hasCode(error, "blocked") || hasCode(error, "unavailable")) return "refused";
  if (hasCode(error, "outcome_unknown")) return "unknown";
  throw error;
}

export async function connectSdk(url: string): Promise<Client> {
  const broker = await connect(url, { name: "ledger", logger: false });
  return {
    publish: ({ exchange, routingKey, body, ...options }) =>
      broker.publish(exchange, routingKey, body, options).then(() => "confirmed", outcomeOf),
    async consume(queue, prefetch, handler) {
      await broker.consume(queue, { concurrency: prefetch, ack: "manual" }, async (message) => {
        const verdict = await handler(message.raw, message.redelivered);
        if (verdict === "acked") message.ack();
        else message.nack({ requeue: verdict === "failed" });
      });
    },
    declareQueue: async (queue, options) => void (await broker.declareQueue(queue, options)),
    deleteQueue: async (queue) => void (await broker.deleteQueue(queue)),
    bind: (queue, exchange, routingKey) => broker.bind(queue, exchange, routingKey),
    unbind: (queue, exchange, routingKey) => broker.unbind(queue, exchange, routingKey),
    close: () => broker.close(),
  };
}
