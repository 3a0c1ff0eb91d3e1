import { Broker } from "@warrenmq/core";
import { startRedis } from "@warrenmq/testkit";
import { EMPTY_TABLE, encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { expect, onTestFinished, test } from "vitest";
import { attach, openQueue, range } from "./support.js";

const LIMIT = 12 * 2 ** 20;
const soon = { interval: 20, timeout: 60_000 };
const into = (exchange, key) => ({ "x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": key });

/** A small Redis, and a record of the most that it has held against its limit. */
async function start(limit = LIMIT) {
  const redis = await startRedis({ config: { maxmemory: limit } });
  const broker = await Broker.open(redis.url, { role: "server" });
  const watch = { peak: 0, isOver: false };
  const watching = (async () => {
    while (!watch.isOver) {
      const { used_memory, mem_not_counted_for_evict } = await redis.nodes[0].info("memory");
      watch.peak = Math.max(watch.peak, (used_memory - mem_not_counted_for_evict) / limit);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  })();
  onTestFinished(async () => {
    watch.isOver = true;
    await watching;
    await broker.close();
    await redis.stop();
  });
  return { redis, broker, watch };
}

/** Publishes 50-byte messages until Redis blocks them, and returns how many it took. */
async function fill(broker, { name }, properties = {}) {
  const publisher = broker.vhost().publisher({ timeoutMs: 300 });
  const message = { exchange: "", routingKey: name, properties: encodeProperties(properties), body: Buffer.alloc(50) };
  for (let count = 0; ; count += 500) {
    const outcomes = await Promise.allSettled(range(500).map(() => publisher.send(message)));
    if (outcomes[0].reason?.code === "blocked") return count;
  }
}

async function fanOut(broker, count) {
  const { exchanges, bindings } = broker.vhost();
  await exchanges.declare({ name: "fan", type: "fanout" });
  const queues = await Promise.all(range(count).map(() => openQueue(broker)));
  const binding = { source: "fan", destinationType: "queue", routingKey: "", arguments: EMPTY_TABLE };
  await Promise.all(queues.map(({ name }) => bindings.add({ ...binding, destination: name })));
  return queues;
}

const expireAll = (broker, { name }) =>
  broker
    .vhost()
    .policies.set({ name, pattern: name, applyTo: "queues", priority: 0, definition: { "message-ttl": 1 } });

test("a full Redis stays within its limit while one ordering key is consumed", { timeout: 90_000 }, async () => {
  const { broker, watch } = await start();
  const queue = await openQueue(broker, { "x-ordered-by": "key" });
  await fill(broker, queue, { headers: tableFromPlain({ key: "one" }) });
  const { received } = await queue.consume({ autoAck: true, prefetch: 100 });
  await expect.poll(() => received.length, soon).toBeGreaterThan(500);
  expect(watch.peak).toBeLessThan(1.1);
});

test("and while all of it expires into another queue, which drains", { timeout: 90_000 }, async () => {
  const { broker, watch } = await start();
  const dead = await openQueue(broker);
  const queue = await openQueue(broker, into("", dead.name));
  const count = await fill(broker, queue);
  await expireAll(broker, queue);
  await expect.poll(() => watch.peak, soon).toBeGreaterThan(0.93);
  const { received } = await dead.consume({ autoAck: true, prefetch: 500 });
  await expect.poll(() => received.length, soon).toBe(count);
  expect(watch.peak).toBeLessThan(1.1);
});

test("and while all of it fails into retries, which then succeed", { timeout: 90_000 }, async () => {
  const { broker, watch } = await start();
  const queue = await openQueue(broker, { "x-retry-max-attempts": 100, "x-retry-initial-delay": 500 });
  const count = await fill(broker, queue);
  let isHealthy = false;
  const deliver = (delivery) => {
    if (isHealthy) subscription.ack(delivery);
    else subscription.settle(delivery, { verdict: "requeue" });
    return true;
  };
  const { subscription } = await queue.consume({ prefetch: 0, sink: { deliver } });
  subscription.setPrefetch(500);
  await expect.poll(() => watch.peak, soon).toBeGreaterThan(0.96);
  isHealthy = true;
  await expect.poll(queue.statistics, soon).toMatchObject({ acked: count });
  expect(watch.peak).toBeLessThan(1.1);
});

test("and while large messages expire into a wide fanout", { timeout: 90_000 }, async () => {
  const { broker, watch } = await start(64 * 2 ** 20);
  const targets = await fanOut(broker, 30);
  const queue = await openQueue(broker, into("fan", ""));
  for (const number of range(6)) await queue.send(number, {}, 1_000_000);
  await expireAll(broker, queue);
  await expect.poll(() => watch.peak, soon).toBeGreaterThan(0.85);
  const consumers = await Promise.all(targets.map((target) => target.consume({ autoAck: true })));
  await expect.poll(() => consumers.map(({ received }) => received.length), soon).toEqual(targets.map(() => 6));
  expect(watch.peak).toBeLessThan(1.1);
});

test("a publish that fills Redis halfway says that some queues have it", async () => {
  const { broker } = await start();
  const targets = await fanOut(broker, 40);
  const message = { exchange: "fan", routingKey: "", properties: encodeProperties({}), body: Buffer.alloc(2 ** 20) };
  const error = await broker
    .vhost()
    .publisher({ timeoutMs: 2000 })
    .send(message)
    .catch((reason) => reason);
  const holders = (await Promise.all(targets.map(({ statistics }) => statistics()))).filter(({ ready }) => ready);
  expect(error).toMatchObject({
    code: "outcome_unknown",
    message: expect.stringContaining(`Only ${holders.length} of`),
  });
});

test("a release that is new to a full Redis can drain it", { timeout: 90_000 }, async () => {
  const { redis, broker } = await start();
  const queue = await openQueue(broker);
  const count = await fill(broker, queue);
  await redis.nodes[0].command("CONFIG", "SET", "maxmemory", Math.round(LIMIT * 0.7));
  await redis.nodes[0].command("FUNCTION", "FLUSH");
  const { received } = await attach(broker, queue.definition).consume({ autoAck: true, prefetch: 500 });
  await expect.poll(() => received.length, soon).toBe(count);
});
