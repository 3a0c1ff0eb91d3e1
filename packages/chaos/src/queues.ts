import { Broker } from "@warrenmq/core";
import { type Channel, connect } from "amqplib";
import { FLOWS, queuesOf, type Stop, TOPIC_EXCHANGE } from "./flows.js";
import type { Evidence, QueueFigures } from "./ledger/evidence.js";

const QUEUES: readonly Stop[] = FLOWS.flatMap(queuesOf);

export async function withChannel(amqpUrl: string, use: (channel: Channel) => Promise<unknown>): Promise<void> {
  const connection = await connect(amqpUrl);
  try {
    await use(await connection.createChannel());
  } finally {
    await connection.close();
  }
}

export async function withBroker<T>(redisUrl: string, use: (broker: Broker) => Promise<T>): Promise<T> {
  const broker = await Broker.open(redisUrl, { role: "tool", allowUnsafe: true });
  try {
    return await use(broker);
  } finally {
    await broker.close();
  }
}

export function declareQueues(amqpUrl: string): Promise<void> {
  return withChannel(amqpUrl, async (channel) => {
    await channel.assertExchange(TOPIC_EXCHANGE, "topic");
    for (const stop of QUEUES) await channel.assertQueue(stop.queue, { arguments: stop.arguments });
    for (const { route, stops } of FLOWS) {
      if (route?.exchange) for (const { queue } of stops) await channel.bindQueue(queue, route.exchange, "event.*");
    }
  });
}

export function deleteQueues(amqpUrl: string): Promise<void> {
  return withChannel(amqpUrl, async (channel) => {
    for (const { queue } of QUEUES) await channel.deleteQueue(queue);
    await channel.deleteExchange(TOPIC_EXCHANGE);
  });
}

/** A queue that cannot be counted is left out, and `onError` is told why. */
export function countQueues(redisUrl: string, onError: (problem: string) => void): Promise<Evidence["queues"]> {
  return withBroker(redisUrl, async (broker) => {
    const vhost = await broker.vhosts.open("/");
    const counts = new Map<string, QueueFigures>();
    for (const { queue } of QUEUES) {
      try {
        const figures = await vhost.contents.statistics((await vhost.queues.locate(queue)).definition);
        if (!figures) throw new Error("it is gone");
        const left = figures.ready + figures.unacked + figures.delayed + figures.retrying;
        counts.set(queue, { left, enqueued: figures.published, acked: figures.acked });
      } catch (error) {
        onError(`${queue} could not be counted: ${(error as Error).message}`);
      }
    }
    return counts;
  });
}

/** What the check of `mqctl doctor` finds. A repair counts too: no fault may leave a queue in need of one. */
export function checkQueues(redisUrl: string): Promise<string[]> {
  return withBroker(redisUrl, async (broker) => {
    const vhost = await broker.vhosts.open("/");
    const problems: string[] = [];
    for (const { queue } of QUEUES) {
      const { mismatch, lastRepair } =
        (await vhost.contents.check((await vhost.queues.locate(queue)).definition)) ?? {};
      if (mismatch) problems.push(`${queue} failed its check: ${mismatch}`);
      else if (lastRepair) problems.push(`${queue} had to be repaired: ${lastRepair.cause}`);
    }
    return problems;
  });
}
