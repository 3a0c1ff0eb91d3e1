import { Broker } from "@warrenmq/core";
import { type Channel, connect } from "amqplib";
import { FLOWS, type Stop, TOPIC_EXCHANGE } from "./flows.js";
import type { Evidence } from "./ledger/checker.js";

const QUEUES: readonly Stop[] = FLOWS.flatMap(({ via, stops }) => (via ? [via, ...stops] : stops));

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
      if (route) for (const { queue } of stops) await channel.bindQueue(queue, route.exchange, "event.*");
    }
  });
}

export function deleteQueues(amqpUrl: string): Promise<void> {
  return withChannel(amqpUrl, async (channel) => {
    for (const { queue } of QUEUES) await channel.deleteQueue(queue);
    await channel.deleteExchange(TOPIC_EXCHANGE);
  });
}

export function countQueues(redisUrl: string): Promise<Evidence["queues"]> {
  return withBroker(redisUrl, async (broker) => {
    const vhost = await broker.vhosts.open("/");
    const count = async ({ queue }: Stop) => {
      const figures = await vhost.contents.statistics((await vhost.queues.locate(queue)).definition);
      if (!figures) throw new Error(`queue ${queue} is gone`);
      const left = figures.ready + figures.unacked + figures.delayed + figures.retrying;
      return [queue, { left, enqueued: figures.published }] as const;
    };
    return new Map(await Promise.all(QUEUES.map(count)));
  });
}
