import { Broker } from "@warrenmq/core";
import { type Deployment, deployments } from "@warrenmq/testkit";
import { EMPTY_TABLE, encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { numberOf, openQueue, range } from "./support.js";

const soon = { interval: 5, timeout: 10_000 };
const AT_LEAST_ONCE = { "x-queue-type": "quorum", "x-dead-letter-strategy": "at-least-once" };
const into = ({ name }) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": name });
const delayed = (ms) => ({ headers: tableFromPlain({ "x-delay": ms }) });
const contentsOf = async (queue) => (await queue.peek()).map(numberOf);

describe.each(deployments)("on $name", ({ start }) => {
  let deployment: Deployment;
  let broker: Broker;
  const warnings = [];
  beforeAll(async () => {
    deployment = await start();
    const logger = { debug() {}, info() {}, error() {}, warn: (fields, text) => warnings.push({ ...fields, text }) };
    broker = await Broker.open(deployment.url, { role: "server", logger });
  });
  afterAll(async () => {
    await broker.close();
    await deployment.stop();
  });

  async function rejectAll(queue, count) {
    await queue.sendAll(range(count));
    const { subscription, received } = await queue.consume();
    await subscription.flush();
    for (const delivery of received) subscription.settle(delivery, { verdict: "reject" });
    await subscription.close();
  }

  async function bind(exchange, queues) {
    const { exchanges, bindings } = broker.vhost();
    await exchanges.declare({ name: exchange, type: "fanout" });
    const binding = { source: exchange, destinationType: "queue", routingKey: "", arguments: EMPTY_TABLE };
    await Promise.all(queues.map(({ name }) => bindings.add({ ...binding, destination: name })));
  }

  describe("an at-least-once dead letter", () => {
    test("waits for a full queue, in order, and holds up no other queue's", async () => {
      const target = await openQueue(broker, { "x-max-length": 2, "x-overflow": "reject-publish" });
      const source = await openQueue(broker, { ...AT_LEAST_ONCE, ...into(target) });
      await rejectAll(source, 10);
      await expect.poll(source.statistics, soon).toMatchObject({ deadLettersWaiting: 8, deadLettersDropped: 0 });

      const elsewhere = await openQueue(broker);
      await rejectAll(await openQueue(broker, into(elsewhere)), 3);
      await expect.poll(() => contentsOf(elsewhere), soon).toEqual(range(3));

      const consumer = await target.consume({ autoAck: true });
      await expect.poll(consumer.numbers, soon).toEqual(range(10));
      await expect.poll(source.statistics, soon).toMatchObject({ deadLettersWaiting: 0 });
    });

    test("is stored once in a queue that it is rebound to, though that took a later one", async () => {
      const { exchanges, bindings } = broker.vhost();
      const [full, open] = [
        await openQueue(broker, { "x-max-length": 0, "x-overflow": "reject-publish" }),
        await openQueue(broker),
      ];
      await exchanges.declare({ name: "by-kind", type: "headers" });
      const binding = (kind, { name }) => ({
        source: "by-kind",
        destinationType: "queue",
        destination: name,
        routingKey: "",
        arguments: tableFromPlain({ kind }),
      });
      await Promise.all([bindings.add(binding(0, full)), bindings.add(binding(1, open))]);
      const source = await openQueue(broker, {
        ...AT_LEAST_ONCE,
        "x-dead-letter-exchange": "by-kind",
        "x-message-ttl": 0,
      });
      await Promise.all(range(2).map((kind) => source.send(kind, { headers: tableFromPlain({ kind }) })));
      await expect.poll(() => contentsOf(open), soon).toEqual([1]);
      await bindings.add(binding(0, open));
      await bindings.remove(binding(0, full));
      await expect.poll(source.statistics, soon).toMatchObject({ deadLettersWaiting: 0 });
      expect(await contentsOf(open)).toEqual([1, 0]);
    });

    test("waits for its exchange to be declared, and takes up its queue's room meanwhile", async () => {
      const limit = { "x-max-length": 10, "x-overflow": "reject-publish" };
      const source = await openQueue(broker, { ...AT_LEAST_ONCE, ...limit, "x-dead-letter-exchange": "late" });
      await rejectAll(source, 10);
      expect(await source.send(10)).toBe("rejected");
      const target = await openQueue(broker);
      await bind("late", [target]);
      await expect.poll(() => contentsOf(target), soon).toEqual(range(10));
    });
  });

  test("any other dead letter that is dropped is counted and logged", async () => {
    const target = await openQueue(broker, { "x-max-length": 2, "x-overflow": "reject-publish" });
    for (const [route, dropped, cause] of [
      [into(target), 8, "a full queue"],
      [{ "x-dead-letter-exchange": "missing" }, 10, "no queue"],
    ]) {
      const source = await openQueue(broker, route);
      await rejectAll(source, 10);
      await expect.poll(source.statistics, soon).toMatchObject({ deadLettersDropped: dropped });
      await expect.poll(() => warnings.find(({ queue }) => queue === source.name)?.text, soon).toContain(cause);
    }
  });

  test.each([
    { "x-max-length": 3 },
    { "x-max-length": 3, "x-overflow": "reject-publish" },
    { "x-max-length-bytes": 5 },
  ])("a move and a replay stop at %o, and leave the rest", async (limit) => {
    const { contents } = broker.vhost();
    const [source, target] = [await openQueue(broker), await openQueue(broker, limit)];
    await source.sendAll(range(10));
    await target.sendAll([20, 21]);
    expect(await contents.move(source.name, target.name)).toEqual({ moved: 1, full: [target.name], skipped: 0 });
    expect([await contentsOf(source), await contentsOf(target)]).toEqual([range(9, 1), [20, 21, 0]]);

    const dead = await openQueue(broker);
    const origin = await openQueue(broker, { ...limit, ...into(dead) });
    for (const _ of range(2)) await rejectAll(origin, 3);
    await expect.poll(dead.statistics, soon).toMatchObject({ ready: 6 });
    await origin.sendAll([20, 21]);
    expect(await contents.replay(dead.name)).toEqual({ moved: 1, full: [origin.name], skipped: 0 });
    expect([await contentsOf(dead), await contentsOf(origin)]).toEqual([
      [1, 2, 0, 1, 2],
      [20, 21, 0],
    ]);
  });

  test("a move whose room a publisher takes says so, and what has left arrives later", async () => {
    const [source, target] = [await openQueue(broker), await openQueue(broker, { "x-max-length": 3 })];
    await source.sendAll(range(3));
    const { contents } = broker.vhost();
    const { partition } = await broker.vhost().queues.locate(source.name);
    const { administer } = partition;
    const spy = vi.spyOn(partition, "administer").mockImplementation(async (request) => {
      if (request.op === "transfer") await target.sendAll([20, 21]);
      return administer.call(partition, request);
    });
    expect(await contents.move(source.name, target.name)).toEqual({ moved: 3, full: [target.name], skipped: 0 });
    spy.mockRestore();
    expect(await source.statistics()).toMatchObject({ ready: 0, deadLettersWaiting: 2 });
    await expect.poll((await target.consume({ autoAck: true })).numbers, soon).toEqual([20, 21, 0, 1, 2]);
  });

  test("a long move takes what was ready when it began, in order", async () => {
    const queue = await openQueue(broker);
    await queue.sendAll(range(1200));
    expect(await broker.vhost().contents.move(queue.name, queue.name)).toMatchObject({ moved: 1200 });
    expect(await contentsOf(queue)).toEqual(range(1200));
  });

  test.each([
    { queues: 520, bytes: 10 },
    { queues: 70, bytes: 32_768 },
  ])("a message with a token reaches each of $queues queues once, at $bytes bytes", async ({ queues, bytes }) => {
    const all = await Promise.all(range(queues).map(() => openQueue(broker)));
    const exchange = `fan-${queues}`;
    await bind(exchange, all);
    const message = { exchange, routingKey: "", properties: encodeProperties({}), body: Buffer.alloc(bytes) };
    for (const once of ["tick", "tick", "tock"]) await broker.vhost().publisher().send(message, { once });
    const counts = await Promise.all(all.map(async ({ statistics }) => (await statistics()).ready));
    expect(new Set(counts)).toEqual(new Set([2]));
  });

  test("a postponed message has no age", async () => {
    const queue = await openQueue(broker);
    await queue.send(0);
    const { subscription, received } = await queue.consume();
    await subscription.flush();
    expect((await queue.statistics()).oldestAgeMs).toBeGreaterThanOrEqual(0);
    subscription.settle(received[0], { verdict: "postpone", delayMs: 600_000 });
    await subscription.close();
    expect(await queue.statistics()).toMatchObject({ retrying: 1, oldestAgeMs: undefined });
    await queue.send(1);
    expect((await queue.statistics()).oldestAgeMs).toBeGreaterThanOrEqual(0);
  });

  test("a delete counts every message that it destroys, and so does if-empty", async () => {
    const { queues } = broker.vhost();
    const queue = await openQueue(broker, { "x-retry-max-attempts": 3, "x-retry-initial-delay": 600_000 });
    await Promise.all([queue.send(0), queue.send(1), queue.send(2, delayed(600_000))]);
    const { subscription, received } = await queue.consume();
    await subscription.flush();
    subscription.settle(received[0], { verdict: "requeue" });
    await subscription.flush();
    await expect(queues.delete(queue.name, { ifEmpty: true })).rejects.toThrow("not empty");
    expect(await queues.delete(queue.name)).toEqual({ ready: 0, unacked: 1, delayed: 1, retrying: 1, deadLetters: 0 });
  });

  test("on a quorum queue, a single active consumer of higher priority takes over once the last has settled", async () => {
    const queue = await openQueue(broker, { "x-queue-type": "quorum", "x-single-active-consumer": true });
    const low = await queue.consume();
    await queue.send(0);
    const high = await queue.consume({ priority: 5 });
    await queue.send(1);
    await Promise.all([low, high].map(({ subscription }) => subscription.flush()));
    expect([low.numbers(), high.numbers()]).toEqual([[0], []]);
    low.subscription.ack(low.received[0]);
    await expect.poll(high.numbers, soon).toEqual([1]);
    expect(low.numbers()).toEqual([0]);
  });
});
