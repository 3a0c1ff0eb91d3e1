import { Broker } from "@warrenmq/core";
import { type Deployment, deployments } from "@warrenmq/testkit";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { keysOf, numberOf, openQueue, range } from "./support.js";

const which = fc.nat(1);
const share = fc.record({
  offset: fc.nat(200),
  count: fc.integer({ min: 1, max: 90 }),
  stride: fc.integer({ min: 1, max: 5 }),
});
const priorities = fc.array(fc.nat(3), { minLength: 1, maxLength: 3 });
const step = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });

// Bursts are stored as packs, and the other kinds of message as entries of their own, so the two get mixed.
const steps = fc.oneof(
  { weight: 5, arbitrary: step("burst", { count: fc.integer({ min: 1, max: 120 }), priorities }) },
  { weight: 2, arbitrary: step("single", { form: fc.constantFrom("ttl", "large"), priorities }) },
  { weight: 6, arbitrary: step("take", { which, count: fc.integer({ min: 1, max: 100 }) }) },
  { weight: 4, arbitrary: step("ack", { which, share }) },
  { weight: 3, arbitrary: step("requeue", { which, share }) },
  { weight: 1, arbitrary: step("reject", { which, share }) },
  { weight: 1, arbitrary: step("close", { which }) },
  { weight: 2, arbitrary: step("remove", { share }) },
  { weight: 1, arbitrary: step("purge") },
);

const pick = (list, { offset, count, stride }) =>
  list.filter((_, index) => index >= offset % list.length && index % stride === 0).slice(0, count);

/** Runs the steps on a real queue and on a sorted list, and compares the two after each. */
async function compare(broker, deployment, { maxLength, maxPriority }, plan) {
  const queue = await openQueue(broker, { "x-max-length": maxLength, "x-max-priority": maxPriority });
  const { contents, queues } = broker.vhost();
  const connect = async () => ({ ...(await queue.consume({ prefetch: 0 })), held: [] });
  const consumers = [await connect(), await connect()];
  const model = { ready: [], seen: new Set(), sizes: [], ranks: [] };
  const inOrder = (numbers) => numbers.sort((one, other) => model.ranks[other] - model.ranks[one] || one - other);
  const makeReady = (numbers) => {
    model.ready = inOrder([...model.ready, ...numbers]).slice(-(maxLength ?? 0));
  };
  const publish = (properties, size) => {
    const number = model.sizes.length;
    model.sizes.push(Math.max(size, String(number).length));
    model.ranks.push(Math.min(properties.priority, maxPriority ?? 0));
    makeReady([number]);
    return queue.send(number, properties, size);
  };

  for (const { kind, which, count, share, form, priorities } of plan) {
    const consumer = consumers[which];
    if (kind === "burst") {
      await Promise.all(range(count).map((at) => publish({ priority: priorities[at % priorities.length] }, 0)));
    } else if (kind === "single") {
      const [priority] = priorities;
      await (form === "ttl" ? publish({ priority, expiration: "600000" }, 0) : publish({ priority }, 40_000));
    } else if (kind === "take") {
      const expected = model.ready.splice(0, count);
      for (const prefetch of [consumer.held.length + count, 0]) {
        consumer.subscription.setPrefetch(prefetch);
        await consumer.subscription.flush();
      }
      const taken = consumer.received.splice(0);
      expect(taken.map(numberOf)).toEqual(expected);
      expect(taken.map(({ redelivered }) => redelivered)).toEqual(expected.map((number) => model.seen.has(number)));
      for (const number of expected) model.seen.add(number);
      consumer.held.push(...taken);
    } else if (kind === "close") {
      await consumer.subscription.close();
      makeReady(consumer.held.map(numberOf));
      consumers[which] = await connect();
    } else if (kind === "remove") {
      const doomed = pick(await queue.peek(), share);
      await Promise.all(doomed.map(({ ref }) => contents.remove(queue.name, ref)));
      model.ready = model.ready.filter((number) => !doomed.map(numberOf).includes(number));
    } else if (kind === "purge") {
      expect(await contents.purge(queue.name)).toBe(model.ready.splice(0).length);
    } else {
      const chosen = pick(consumer.held, share);
      for (const delivery of chosen) {
        if (kind === "ack") consumer.subscription.ack(delivery);
        else consumer.subscription.settle(delivery, { verdict: kind });
      }
      await consumer.subscription.flush();
      consumer.held = consumer.held.filter((delivery) => !chosen.includes(delivery));
      if (kind === "requeue") makeReady(chosen.map(numberOf));
    }
    expect(await queue.statistics()).toMatchObject({
      ready: model.ready.length,
      readyBytes: model.ready.reduce((sum, number) => sum + model.sizes[number], 0),
      unacked: consumers[0].held.length + consumers[1].held.length,
    });
  }

  expect(inOrder((await queue.peek()).map(numberOf))).toEqual(model.ready);
  for (const { subscription, held } of consumers) {
    for (const delivery of held) subscription.ack(delivery);
    await subscription.close();
  }
  const last = await queue.consume({ autoAck: true });
  await expect.poll(last.numbers, { interval: 2 }).toEqual(model.ready);
  await last.subscription.close();
  // An empty queue keeps its hash and its empty streams, and nothing else.
  for (const key of await keysOf(deployment, queue.definition)) {
    if (!key.endsWith(queue.definition.id))
      expect(await (await deployment.primaryOf(key)).command("XLEN", key)).toBe(0);
  }
  await queues.delete(queue.name);
  expect(await keysOf(deployment, queue.definition)).toEqual([]);
}

describe.each(deployments)("a queue on $name", ({ start }) => {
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

  test("behaves as a sorted list under any mix of bursts, settlements and removals", async () => {
    const maxLength = fc.option(fc.integer({ min: 20, max: 200 }), { nil: undefined, freq: 2 });
    const settings = fc.record({ maxLength, maxPriority: fc.constantFrom(undefined, 2) });
    const plan = fc.array(steps, { minLength: 15, maxLength: 40 });
    const numRuns = Number(process.env.WARREN_MODEL_RUNS ?? 20);
    await fc.assert(
      fc.property(settings, plan, (...chosen) => compare(broker, deployment, ...chosen)),
      { seed: 1, numRuns },
    );
  });
});
