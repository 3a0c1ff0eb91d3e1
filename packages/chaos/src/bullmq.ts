// The parts of the traffic that run on BullMQ: a round trip over two bridges, and a schedule.
import { Bridges, Schedules } from "@warrenmq/bullmq";
import type { Redis } from "./faults/fault.js";
import { BRIDGE_QUEUES } from "./flows.js";
import { withBroker, withChannel } from "./queues.js";

const PREFIX = "{ledger}";
const JOBS = "jobs";
const TICKS = "ticks";
const TICK_MS = 500;

export async function startBullMqTraffic(redisUrl: string, amqpUrl: string): Promise<void> {
  await withChannel(amqpUrl, (channel) => channel.assertQueue(TICKS));
  await withBroker(redisUrl, async (broker) => {
    const bridges = new Bridges(broker);
    const jobs = { vhost: "/", prefix: PREFIX, bullmq_queue: JOBS };
    const job_options = { removeOnComplete: true };
    await bridges.set({ ...jobs, name: "out", direction: "to-bullmq", queue: BRIDGE_QUEUES.out, job_options });
    await bridges.set({ ...jobs, name: "back", direction: "from-bullmq", queue: BRIDGE_QUEUES.back });
    await new Schedules(broker).set({ vhost: "/", name: TICKS, exchange: "", routing_key: TICKS, every_ms: TICK_MS });
  });
}

/** How many messages are between the two bridges. */
export async function countJobs(redis: Redis): Promise<number> {
  const node = await redis.primaryOf(PREFIX);
  const key = (state: string): string => `${PREFIX}:${JOBS}:${state}`;
  const counts = await Promise.all([
    node.command("LLEN", key("wait")),
    node.command("LLEN", key("active")),
    node.command("ZCARD", key("delayed")),
  ]);
  return counts.map(Number).reduce((sum, count) => sum + count);
}

/** Ends the schedule, and says what was wrong with its ticks, if anything. */
export async function checkTicks(redisUrl: string, amqpUrl: string): Promise<string[]> {
  await withBroker(redisUrl, (broker) => new Schedules(broker).clear("/", TICKS));
  const ids: unknown[] = [];
  await withChannel(amqpUrl, async (channel) => {
    const { messageCount } = await channel.checkQueue(TICKS);
    await new Promise<void>((resolve, reject) => {
      if (messageCount === 0) resolve();
      channel.consume(TICKS, (tick) => ids.push(tick?.properties.messageId) >= messageCount && resolve()).catch(reject);
    });
    await channel.deleteQueue(TICKS);
  });
  const repeats = ids.length - new Set(ids).size;
  if (repeats > 0) return [`${repeats} of the schedule's ${ids.length} ticks were stored twice`];
  return ids.length === 0 ? ["the schedule never ticked"] : [];
}
