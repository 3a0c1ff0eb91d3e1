import { Broker } from "@warrenmq/core";
import { type Deployment, startCluster, startRedis } from "@warrenmq/testkit";
import { tableFromPlain } from "@warrenmq/wire";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { attach, numberOf, openQueue, range } from "./support.js";

const soon = { interval: 5, timeout: 15_000 };

async function open(deployment, options = {}) {
  const broker = await Broker.open(deployment.url, options);
  onTestFinished(() => broker.close());
  return broker;
}

describe("when the link is cut after a request and before its reply", () => {
  let redis: Deployment;
  const cutAt = (text) => redis.nodes[0].proxy.cutBeforeReply(text);
  beforeAll(async () => {
    redis = await startRedis({ proxied: true });
    // Loads the scripts, so that no cut falls on a call that Redis lacks the function for.
    const broker = await Broker.open(redis.url);
    const queue = await openQueue(broker);
    await queue.send(0);
    await (await queue.consume()).subscription.close();
    await broker.close();
  });
  afterAll(() => redis.stop());

  test.each([1, 100, 3000])("a batch of %i is stored once, and its lost deliveries come again", async (count) => {
    const queue = await openQueue(await open(redis));
    const consumer = await queue.consume({ autoAck: true });
    await Promise.all([cutAt('"targets"'), queue.sendAll(range(count))]);
    await expect.poll(consumer.numbers, soon).toEqual(range(count));
    await consumer.subscription.flush();
    expect(await queue.statistics()).toMatchObject({ published: count, acked: count, ready: 0, unacked: 0 });
  });

  test("a large body is stored once", async () => {
    const queue = await openQueue(await open(redis));
    await Promise.all([cutAt('"targets"'), queue.send(7, {}, 100_000)]);
    expect((await queue.peek()).map(({ body }) => body.length)).toEqual([100_000]);
  });

  test("a requeue spends one attempt, and what else was held stays held", async () => {
    const queue = await openQueue(await open(redis));
    await queue.sendAll(range(2));
    const { subscription, received, numbers } = await queue.consume();
    subscription.settle(received[0], { verdict: "requeue" });
    await cutAt('"verdict":"requeue"');
    await expect.poll(numbers, soon).toEqual([0, 1, 0]);
    expect(received[2].failedAttempts).toBe(1);
    for (const delivery of received) subscription.ack(delivery);
    await subscription.flush();
    expect(await queue.statistics()).toMatchObject({ acked: 2, ready: 0, unacked: 0 });
  });

  test("a purge reports its count", async () => {
    const broker = await open(redis);
    const queue = await openQueue(broker);
    await queue.sendAll(range(5));
    const [, count] = await Promise.all([cutAt('"op":"purge"'), broker.vhost().contents.purge(queue.name)]);
    expect(count).toBe(5);
  });

  test("a declare still knows that it made the queue", async () => {
    const { queues } = (await open(redis)).vhost();
    const [, declared] = await Promise.all([cutAt('\\"queues\\"'), queues.declare({ name: "once" })]);
    expect(declared.isNew).toBe(true);
  });

  test("a dead letter is stored once", async () => {
    const broker = await open(redis);
    const dead = await openQueue(broker);
    const route = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name };
    const queue = await openQueue(broker, { ...route, "x-message-ttl": 0 });
    const consumer = await dead.consume({ autoAck: true });
    await Promise.all([cutAt('"whenFull"'), queue.sendAll(range(10))]);
    await queue.send(10);
    await expect.poll(consumer.numbers, soon).toEqual(range(11));
  });
});

describe("on one node", () => {
  let redis: Deployment;
  beforeAll(async () => {
    redis = await startRedis({ config: { maxmemory: "40mb" } });
  });
  afterAll(() => redis.stop());

  test("a consumer keeps what it holds through a restart, and goes on", async () => {
    const queue = await openQueue(await open(redis));
    await queue.sendAll(range(20));
    const { subscription, received, numbers } = await queue.consume({ prefetch: 10 });
    await redis.nodes[0].restart();
    for (const delivery of [...received]) subscription.ack(delivery);
    await expect.poll(numbers, soon).toEqual(range(20));
    expect(received.filter(({ redelivered }) => redelivered)).toEqual([]);
  });

  test("a publish that cannot reach Redis ends in a named error", async () => {
    const broker = await open(redis, { role: "tool" });
    const { name } = await openQueue(broker);
    await redis.nodes[0].kill();
    const message = { exchange: "", routingKey: name, properties: Buffer.alloc(2), body: Buffer.alloc(0) };
    const outcome = await broker
      .vhost()
      .publisher({ timeoutMs: 300 })
      .send(message)
      .catch((error) => error.code);
    await redis.nodes[0].restart();
    // Which of the two depends on whether the closed socket was noticed before the batch was written to it.
    expect(["unavailable", "outcome_unknown"]).toContain(outcome);
  });

  test("a full Redis blocks publishers until a new consumer has drained it", async () => {
    const broker = await open(redis);
    const queue = await openQueue(broker);
    const publishing = Promise.all(range(2500).map((number) => queue.send(number, {}, 20_000)));
    await expect.poll(() => broker.redis.alarms().map(({ type }) => type), soon).toEqual(["memory"]);
    const consumer = await attach(await open(redis), queue.definition).consume({ autoAck: true });
    expect(new Set(await publishing)).toEqual(new Set(["stored"]));
    await expect.poll(consumer.numbers, soon).toEqual(range(2500));
  });

  test("20,000 abandoned messages come back in order, over many short calls", async () => {
    const owner = await Broker.open(redis.url);
    const queue = await openQueue(owner);
    await queue.sendAll(range(20_000));
    const holder = await queue.consume();
    await expect.poll(() => holder.received.length, soon).toBe(20_000);
    const heir = await attach(await open(redis), queue.definition).consume({ autoAck: true });
    await owner.close();
    await expect.poll(() => heir.received.length, soon).toBe(20_000);
    expect(heir.numbers()).toEqual(range(20_000));
    expect(heir.received.every(({ redelivered }) => redelivered)).toBe(true);
  });

  test("20,000 messages that fall due together are all delivered, in order", async () => {
    const queue = await openQueue(await open(redis));
    const consumer = await queue.consume({ autoAck: true });
    const headers = tableFromPlain({ "x-delay": 500 });
    await Promise.all(range(20_000).map((number) => queue.send(number, { headers })));
    await expect.poll(() => consumer.received.length, soon).toBe(20_000);
    expect(consumer.numbers()).toEqual(range(20_000));
  });

  test("a queue goes on after thousands of its consumers vanish at once", async () => {
    const broker = await open(redis, { role: "tool" });
    const crowd = await Broker.open(redis.url, { role: "tool" });
    const queue = await openQueue(broker);
    await Promise.all(range(4200).map(() => attach(crowd, queue.definition).consume()));
    await crowd.close();
    await queue.sendAll(range(500));
    expect(await queue.statistics()).toMatchObject({ ready: 500 });
    await broker.vhost().queues.delete(queue.name);
  });

  test("a length limit keeps up with a fast publisher of large messages, with no upkeep running", async () => {
    const queue = await openQueue(await open(redis, { role: "tool" }), { "x-max-length": 100 });
    await Promise.all(range(2000).map((number) => queue.send(number, {}, 4096)));
    expect(await queue.statistics()).toMatchObject({ ready: 100 });
  });

  test("a process that was taken for dead cannot settle what it lost, and consumes again", async () => {
    const [first, second] = [await open(redis), await open(redis)];
    const queue = await openQueue(first);
    await queue.send(1);
    const former = await queue.consume({ prefetch: 1, priority: -1 });
    const heir = await attach(second, queue.definition).consume({ prefetch: 1 });
    await second.session.registry.leave(await first.session.start(), 1000);
    await expect.poll(heir.numbers, soon).toEqual([1]);
    former.subscription.ack(former.received[0]);
    await former.subscription.flush();
    expect(await queue.statistics()).toMatchObject({ unacked: 1, acked: 0 });
    await queue.send(2);
    await expect.poll(former.numbers, soon).toEqual([1, 2]);
  });
});

test("messages keep their order while their queue's slot moves", async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const queue = await openQueue(await open(cluster));
  const consumer = await attach(await open(cluster), queue.definition).consume({ prefetch: 50 });
  await queue.sendAll(range(100));
  const keys = await Promise.all(cluster.nodes.map((node) => node.command("KEYS", `*${queue.definition.id}`)));
  const target = cluster.nodes.find((_, index) => keys[index].length === 0);
  let publishing = Promise.resolve([]);
  await cluster.moveSlot(keys.flat()[0], target, async () => {
    publishing = queue.sendAll(range(100, 100));
    for (const delivery of consumer.received.splice(0)) consumer.subscription.ack(delivery);
  });
  await publishing;
  consumer.subscription.setPrefetch(1000);
  await expect.poll(() => consumer.received.map(numberOf), soon).toEqual(range(150, 50));
  expect(await queue.statistics()).toMatchObject({ published: 200, acked: 50, unacked: 150 });
});
