import { Broker } from "@warrenmq/core";
import { type Deployment, deployments } from "@warrenmq/testkit";
import { decodeProperties, tableFromPlain, textOf } from "@warrenmq/wire";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { numberOf, openQueue, range } from "./support.js";

const soon = { interval: 5, timeout: 15_000 };
const reasonOf = ({ properties }) => textOf(decodeProperties(properties).headers.get("x-first-death-reason"));

describe.each(deployments)("a burst of messages on $name", ({ start }) => {
  let deployment: Deployment;
  let broker: Broker;
  beforeAll(async () => {
    deployment = await start();
    broker = await Broker.open(deployment.url);
  });
  afterAll(async () => {
    await broker.close();
    await deployment.stop();
  });

  async function withDeadLetters(args) {
    const dead = await openQueue(broker);
    const queue = await openQueue(broker, {
      "x-dead-letter-exchange": "",
      "x-dead-letter-routing-key": dead.name,
      ...args,
    });
    return { queue, letters: await dead.consume({ autoAck: true }) };
  }

  test("is dealt to consumers one by one", async () => {
    const queue = await openQueue(broker);
    const consumers = [await queue.consume(), await queue.consume(), await queue.consume()];
    await queue.sendAll(range(90));
    for (const [index, { numbers }] of consumers.entries()) {
      await expect.poll(numbers, soon).toEqual(range(30).map((turn) => turn * 3 + index));
    }
  });

  test("goes round in the same order again, whichever consumer acked first", async () => {
    const queue = await openQueue(broker);
    const consumers = [];
    for (const _ of range(3)) consumers.push(await queue.consume({ prefetch: 1 }));
    await queue.sendAll(range(3));
    for (const { subscription, received } of consumers.toReversed()) {
      subscription.ack(received[0]);
      await subscription.flush();
    }
    await queue.sendAll(range(3, 3));
    expect(consumers.map(({ numbers }) => numbers().join())).toEqual(["0,3", "1,4", "2,5"]);
  });

  test("is shared by the others when the consumer whose turn it is has no credit", async () => {
    const queue = await openQueue(broker);
    const consumers = [await queue.consume({ prefetch: 1 }), await queue.consume(), await queue.consume()];
    await queue.sendAll(range(3));
    await queue.sendAll(range(2, 3));
    expect(consumers.map(({ numbers }) => numbers().join())).toEqual(["0", "1,3", "2,4"]);
  });

  test.each([
    ["its own TTL", {}, { expiration: "20" }],
    ["the queue's TTL", { "x-message-ttl": 20 }, {}],
  ])("expires in order by %s", async (_, args, properties) => {
    const { queue, letters } = await withDeadLetters(args);
    await Promise.all(range(300).map((number) => queue.send(number, properties)));
    await expect.poll(letters.numbers, soon).toEqual(range(300));
  });

  test.each(["drop-head", "reject-publish"])("with a TTL of 0 expires before %s applies", async (overflow) => {
    const { queue, letters } = await withDeadLetters({ "x-message-ttl": 0, "x-max-length": 2, "x-overflow": overflow });
    expect(new Set(await queue.sendAll(range(20)))).toEqual(new Set(["stored"]));
    await expect.poll(letters.numbers, soon).toEqual(range(20));
    expect(new Set(letters.received.map(reasonOf))).toEqual(new Set(["expired"]));
  });

  test("is refused from the message at which the queue is full", async () => {
    const queue = await openQueue(broker, { "x-max-length": 45, "x-overflow": "reject-publish" });
    expect(await queue.sendAll(range(100))).toEqual(range(100).map((number) => (number < 45 ? "stored" : "rejected")));
  });

  test.each([
    ["a length limit", { "x-max-length": 45, "x-overflow": "reject-publish" }],
    ["deduplication", { "x-dedup-window": 60_000 }],
  ])("of mixed priorities meets %s in the order that it was published", async (_, args) => {
    const queue = await openQueue(broker, { "x-max-priority": 1, ...args });
    await Promise.all(
      range(90).map((number) => queue.send(number, { priority: number % 2, messageId: `id${number % 45}` })),
    );
    const [low, high] = [0, 1].map((priority) => range(45).filter((number) => number % 2 === priority));
    expect((await queue.peek()).map(numberOf)).toEqual([...high, ...low]);
  });

  test("that is delayed can be counted, listed, cancelled one by one and purged", async () => {
    const queue = await openQueue(broker);
    const { contents } = broker.vhost();
    const delayOf = (number) => (number < 150 ? 700_000 : 600_000);
    await Promise.all(
      range(250).map((number) => queue.send(number, { headers: tableFromPlain({ "x-delay": delayOf(number) }) })),
    );
    const listed = await queue.peek({ delayed: true });
    expect(listed.map(numberOf)).toEqual([...range(100, 150), ...range(150)]);

    const cancelled = [0, 1, 45, 149, 150, 249];
    const doomed = listed.filter((message) => cancelled.includes(numberOf(message)));
    for (const { ref } of doomed) await contents.remove(queue.name, ref);
    await expect(contents.remove(queue.name, doomed[2].ref)).rejects.toMatchObject({ code: "not_found" });
    const named = (messages) => messages.map((message) => [message.ref, numberOf(message)]);
    expect(named(await queue.peek({ delayed: true }))).toEqual(named(listed.filter((each) => !doomed.includes(each))));
    expect(await queue.statistics()).toMatchObject({ delayed: 244, ready: 0 });

    // A held message makes the purge go one entry at a time.
    await queue.send(999);
    await queue.consume();
    expect(await contents.purge(queue.name)).toBe(244);
    expect(await queue.statistics()).toMatchObject({ delayed: 0, unacked: 1 });
  });

  test("that is delayed outlives a purge which began before it", async () => {
    const queue = await openQueue(broker);
    const sendDelayed = (numbers, delayMs) =>
      Promise.all(numbers.map((number) => queue.send(number, { headers: tableFromPlain({ "x-delay": delayMs }) })));
    await queue.sendAll(range(10));
    await queue.consume({ prefetch: 1 });
    await sendDelayed(range(2000), 800_000);
    const { partition } = await broker.vhost().queues.locate(queue.name);
    const purge = (horizon) => partition.administer({ op: "purge", queue: queue.definition.id, horizon });
    let { count, horizon } = await purge(undefined);
    expect(horizon).toBeDefined();
    await sendDelayed(range(100, 5000), 700_000);
    await sendDelayed(range(100, 5100), 900_000);
    while (horizon) {
      const step = await purge(horizon);
      [count, horizon] = [count + step.count, step.horizon];
    }
    expect(count).toBe(2009);
    expect((await queue.peek({ delayed: true })).map(numberOf)).toEqual(range(200, 5000));
  });

  test("that falls due all at once reaches a free consumer before a TTL of 0 does", async () => {
    const queue = await openQueue(broker, { "x-message-ttl": 0 });
    const { numbers } = await queue.consume({ autoAck: true });
    const headers = tableFromPlain({ "x-delay": 300 });
    await Promise.all(range(3000).map((number) => queue.send(number, { headers })));
    const { partition } = await broker.vhost().queues.locate(queue.name);
    await (await deployment.primaryOf(partition.keys.gate)).command("CLIENT", "PAUSE", "400");
    await expect.poll(numbers, soon).toEqual(range(3000));
  });

  test("that is delayed joins its priority's lane when due", async () => {
    const queue = await openQueue(broker, { "x-max-priority": 1 });
    const headers = tableFromPlain({ "x-delay": 30 });
    await Promise.all(range(80).map((number) => queue.send(number, { headers, priority: number % 2 })));
    await expect.poll(queue.statistics, soon).toMatchObject({ delayed: 0, ready: 80, readyBytes: 150 });
    const { numbers } = await queue.consume();
    await expect.poll(numbers, soon).toEqual([1, 0].flatMap((first) => range(40).map((at) => first + 2 * at)));
  });

  test("loses only its repeated ids to deduplication", async () => {
    const queue = await openQueue(broker, { "x-dedup-window": 60_000 });
    const sendAll = (numbers) => Promise.all(numbers.map((number) => queue.send(number, { messageId: `id${number}` })));
    await sendAll(range(50));
    await sendAll([...range(50, 25), 74]);
    expect((await queue.peek()).map(numberOf)).toEqual(range(75));
  });

  test("that was stored before a policy ordered the queue is delivered one per key", async () => {
    const queue = await openQueue(broker);
    await Promise.all(range(60).map((number) => queue.send(number, { headers: tableFromPlain({ key: number % 2 }) })));
    const definition = { "ordered-by": "key" };
    await broker
      .vhost()
      .policies.set({ name: "keyed", pattern: `^${queue.name}$`, applyTo: "queues", priority: 0, definition });
    const { subscription, received, numbers } = await queue.consume();
    await subscription.flush();
    expect(numbers()).toEqual([0, 1]);
    subscription.ack(received[1]);
    await expect.poll(numbers, soon).toEqual([0, 1, 3]);
  });

  test("goes back in order to a single active consumer's successor", async () => {
    const queue = await openQueue(broker, { "x-single-active-consumer": true });
    const [first, second] = [await queue.consume({ prefetch: 10 }), await queue.consume()];
    await queue.sendAll(range(40));
    await first.subscription.close();
    await expect.poll(second.numbers, soon).toEqual(range(40));
  });

  test("that is held past the consumer timeout is taken back", async () => {
    const queue = await openQueue(broker);
    await queue.sendAll(range(40));
    const { endings } = await queue.consume({ timeoutMs: 100 });
    await expect.poll(() => endings, soon).toEqual([{ reason: "timeout", timeoutMs: 100 }]);
    expect((await queue.peek()).map(numberOf)).toEqual(range(40));
  });

  test("is replayed by the history that Warren wrote, and never by one that a publisher did", async () => {
    const [dead, other] = [await openQueue(broker), await openQueue(broker)];
    const queue = await openQueue(broker, { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name });
    await dead.send(99, { headers: tableFromPlain({ "x-death": [{ queue: other.name, reason: "rejected" }] }) });
    await queue.sendAll(range(10));
    const { subscription, received } = await queue.consume();
    for (const delivery of received) subscription.settle(delivery, { verdict: "reject" });
    await subscription.close();
    await expect.poll(dead.statistics, soon).toMatchObject({ ready: 11 });
    expect(await broker.vhost().contents.replay(dead.name)).toEqual({ moved: 10, full: [], skipped: 1 });
    const contents = await Promise.all([queue, dead, other].map(async ({ peek }) => (await peek()).map(numberOf)));
    expect(contents).toEqual([range(10), [99], []]);
  });

  test("has no member with an outsize ref", async () => {
    const queue = await openQueue(broker);
    await queue.sendAll(range(10));
    const removal = broker.vhost().contents.remove(queue.name, "1-9999999999999999@p");
    await expect(removal).rejects.toMatchObject({ code: "not_found" });
  });

  test("dies after an older single message when their consumer closes", async () => {
    const { queue, letters } = await withDeadLetters({ "x-queue-type": "quorum", "x-delivery-limit": 0 });
    await queue.send(0);
    await queue.sendAll(range(12, 1));
    await queue.send(13);
    await (await queue.consume()).subscription.close();
    await expect.poll(letters.numbers, soon).toEqual(range(14));
  });

  test("that is spread over many queues keeps each one's order", async () => {
    const queues = await Promise.all(range(30).map(() => openQueue(broker)));
    await Promise.all(range(6000).map((number) => queues[(number * number) % 30].send(number)));
    for (const [index, queue] of queues.entries()) {
      const expected = range(6000).filter((number) => (number * number) % 30 === index);
      expect((await queue.peek()).map(numberOf)).toEqual(expected);
    }
  });

  test("gives each message its own fate when one call settles them in different ways", async () => {
    const { queue, letters } = await withDeadLetters({});
    await queue.sendAll(range(40));
    const { subscription, received } = await queue.consume();
    await expect.poll(() => received.length, soon).toBe(40);
    subscription.setPrefetch(0);
    const verdicts = ["reject", "requeue", "bury", "release", "postpone"];
    for (const [index, delivery] of received.entries()) {
      subscription.settle(delivery, { verdict: verdicts[index % 5], error: `no ${index}`, delayMs: 60_000 });
    }
    await subscription.flush();

    const given = (...names) => range(40).filter((index) => names.includes(verdicts[index % 5]));
    await expect.poll(letters.numbers, soon).toEqual(given("reject", "bury"));
    const errorOf = ({ properties }) => textOf(decodeProperties(properties).headers.get("x-error")) ?? [];
    expect(letters.received.flatMap(errorOf)).toEqual(given("bury").map((index) => `no ${index}`));
    const left = await queue.peek();
    expect(left.map(numberOf)).toEqual([...given("requeue", "release"), ...given("postpone")]);
    expect(left.filter((message) => message.failedAttempts === 1).map(numberOf)).toEqual(given("requeue"));
  });

  test("passes an ordering key on when its holder and the next in line expire together", async () => {
    const { queue, letters } = await withDeadLetters({ "x-ordered-by": "key" });
    const headers = tableFromPlain({ key: "k" });
    const { subscription, received, numbers } = await queue.consume();
    await Promise.all(
      range(3).map((number) => queue.send(number, { headers, expiration: number < 2 ? "300" : "60000" })),
    );
    await expect.poll(numbers, soon).toEqual([0]);
    subscription.setPrefetch(0);
    subscription.settle(received[0], { verdict: "release" });
    await expect.poll(letters.numbers, soon).toEqual([0, 1]);
    subscription.setPrefetch(10);
    await expect.poll(numbers, soon).toEqual([0, 2]);
  });

  test("keeps an error that holds half a surrogate pair", async () => {
    const { queue, letters } = await withDeadLetters({});
    await queue.sendAll(range(10));
    const { subscription, received } = await queue.consume();
    subscription.settle(received[3], { verdict: "bury", error: "cut \ud83d" });
    await expect.poll(letters.numbers, soon).toEqual([3]);
    expect(textOf(decodeProperties(letters.received[0].properties).headers.get("x-error"))).toBe("cut \ufffd");
  });
});
