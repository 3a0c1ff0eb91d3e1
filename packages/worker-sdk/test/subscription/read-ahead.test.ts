import { fork } from "node:child_process";
import { once } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Broker } from "@warrenmq/core";
import { type Deployment, deployments, endProcess, eventually, killWithParent, Random } from "@warrenmq/testkit";
import { returnReadAhead } from "@warrenmq/worker-sdk/subscription";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { attach, numberOf, openQueue, range } from "./support.js";

/** A loaded machine can end a read-ahead before its time, so a scene is played until one shows what it is meant to. */
const TAKES = 6;
const ENDLESS_MS = 600_000;

describe.each(deployments)("read-ahead on $name", ({ start }) => {
  let redis: Deployment;
  let broker: Broker;
  beforeAll(async () => {
    redis = await start();
    broker = await Broker.open(redis.url, { role: "server" });
  });
  afterAll(async () => {
    await broker.close();
    await redis.stop();
  });

  async function backlog(count, args = {}) {
    const queue = await openQueue(broker, args);
    await queue.sendAll(range(count));
    return queue;
  }

  /** Acks each delivery a turn later, unless `intercept` takes it over. */
  async function quickConsumer(queue, options = {}, intercept = (_delivery, _subscription) => false) {
    const seen = { numbers: [], flagged: [], mostInHand: 0, mostHeld: 0 };
    let inHand = 0;
    const sink = {
      ended() {},
      deliver(delivery) {
        seen.numbers.push(numberOf(delivery));
        if (delivery.redelivered) seen.flagged.push(numberOf(delivery));
        seen.mostInHand = Math.max(seen.mostInHand, ++inHand);
        void nextTurn().then(() => {
          seen.mostHeld = Math.max(seen.mostHeld, subscription.unsettled);
          inHand--;
          if (!intercept(delivery, subscription)) subscription.ack(delivery);
        });
        return true;
      },
    };
    const { subscription } = await queue.consume({ prefetch: 1, readAhead: "watched", sink, ...options });
    onTestFinished(() => subscription.close());
    return { subscription, seen, reach: (count) => eventually(() => seen.numbers.length >= count) };
  }

  /** A consumer that stops acking at a moment when it has read ahead. */
  async function stuckConsumer(queue) {
    const { promise: stuck, resolve: onStuck } = Promise.withResolvers();
    const consumer = await quickConsumer(queue, {}, (delivery, { unsettled }) => {
      if (unsettled > 10) onStuck(delivery);
      return unsettled > 10;
    });
    return { ...consumer, kept: await stuck };
  }

  function startWorker(queue, settings) {
    const argument = JSON.stringify({ queue: queue.name, ...settings });
    const env = { ...process.env, WARREN_URL: redis.url };
    const child = fork(new URL("../fixtures/turning-worker.js", import.meta.url), [argument], { env, execArgv: [] });
    killWithParent(child);
    onTestFinished(() => endProcess(child));
    const starts = [];
    const turned = new Promise((resolve) =>
      child.on("message", (event) => starts.push(event) && event.number === settings.at && resolve()),
    );
    return { child, starts, turned, exited: once(child, "exit") };
  }

  test.each([1, 3])(
    "the sink never has more than a prefetch of %i, and sees each message once, in order",
    async (prefetch) => {
      const queue = await backlog(3000);
      const { seen, reach } = await quickConsumer(queue, { prefetch });
      await reach(3000);
      expect(seen).toMatchObject({ numbers: range(3000), flagged: [], mostInHand: prefetch });
      expect(seen.mostHeld).toBeGreaterThan(20);
      await expect.poll(queue.statistics).toMatchObject({ ready: 0, unacked: 0, acked: 3000 });
    },
  );

  test("a requeued message comes next, and nothing else is flagged or out of order", async () => {
    const queue = await backlog(2000);
    const random = new Random("requeues");
    const requeued = range(2000).filter(() => random.between(0, 150) === 0);
    const { seen, reach } = await quickConsumer(queue, {}, (delivery, subscription) => {
      if (delivery.redelivered || !requeued.includes(numberOf(delivery))) return false;
      subscription.settle(delivery, { verdict: "requeue" });
      return true;
    });
    await reach(2000 + requeued.length);
    expect(seen.numbers).toEqual([...range(2000), ...requeued].sort((a, b) => a - b));
    expect(seen.flagged).toEqual(requeued);
    expect(seen.mostHeld).toBeGreaterThan(1);
  });

  test.each([
    { "x-max-length": 1000 },
    { "x-max-length-bytes": 100_000 },
    { "x-single-active-consumer": true },
    { "x-max-concurrency": 100 },
    { "x-rate-limit": 100_000 },
    { "x-ordered-by": "key" },
  ])("there is none on a queue with %o", async (args) => {
    const { seen, reach } = await quickConsumer(await backlog(80, args));
    await reach(80);
    expect(seen.mostHeld).toBe(1);
  });

  test("there is none beside a consumer of another priority, until that one leaves", async () => {
    const queue = await backlog(80);
    const ranked = await queue.consume({ priority: -1, prefetch: 0 });
    const { seen, reach } = await quickConsumer(queue);
    await reach(80);
    expect(seen.mostHeld).toBe(1);
    await ranked.subscription.close();
    await queue.sendAll(range(500, 80));
    await reach(580);
    expect(seen.mostHeld).toBeGreaterThan(1);
  });

  test("consumers are dealt runs while all of them are quick, and otherwise one message each", async () => {
    const queue = await openQueue(broker);
    const consumers = [];
    for (const _ of range(3)) consumers.push(await queue.consume({ prefetch: 100, autoAck: true }));
    // A pace that is measured would depend on this machine's load.
    function askFor({ subscription }, credit) {
      subscription.registration.readAhead = { credit };
      subscription.registration.onPoll();
      return subscription.flush();
    }
    async function sharesOf(count) {
      await queue.sendAll(range(count));
      await Promise.all(consumers.map(({ subscription }) => subscription.flush()));
      return consumers.map(({ received }) => received.splice(0).map(numberOf));
    }

    for (const consumer of consumers) await askFor(consumer, 40);
    expect(await sharesOf(12)).toEqual([range(4), range(4, 4), range(4, 8)]);
    await askFor(consumers[1], 0);
    expect((await sharesOf(6)).flat()).toEqual([0, 3, 1, 4, 2, 5]);
    await consumers[1].subscription.close();
    expect(await sharesOf(5)).toEqual([range(4), [], [4]]);
    // A run ends with its millisecond.
    await sleep(2);
    expect(await sharesOf(1)).toEqual([[0], [], []]);
  });

  test("messages that gather under many small publishes all arrive, in order and with no further traffic", async () => {
    const queue = await openQueue(broker);
    const { subscription, numbers } = await queue.consume({ prefetch: 1, autoAck: true });
    const { registration } = subscription;
    registration.readAhead = { credit: 400 };
    registration.onPoll();
    await subscription.flush();
    const onBatch = vi.spyOn(registration, "onBatch");
    const tools = await Promise.all(range(8).map(() => Broker.open(redis.url, { role: "tool" })));
    onTestFinished(() => Promise.all(tools.map((tool) => tool.close())));
    const publishers = tools.map((tool) => attach(tool, queue.definition));
    for (let round = 0; !onBatch.mock.calls.some(([{ head }]) => head.callBack); round++) {
      await Promise.all(publishers.map(({ send }) => send(round)));
      await expect.poll(() => numbers().slice(round * 8), { interval: 1 }).toEqual(publishers.map(() => round));
    }
  });

  test("an urgent message overtakes what was read ahead, once the consumer is slow", async () => {
    const queue = await backlog(2000, { "x-max-priority": 3 });
    const { subscription, seen, kept, reach } = await stuckConsumer(queue);
    const before = seen.numbers.length;
    await queue.send(5000, { priority: 3 });
    await expect.poll(queue.statistics).toMatchObject({ unacked: 1 });
    subscription.ack(kept);
    await reach(before + 2);
    expect(seen.numbers.slice(before, before + 2)).toEqual([5000, before]);
  });

  test("a TTL that is far off does not stop it", async () => {
    const queue = await backlog(500, { "x-message-ttl": 600_000 });
    await queue.send(500, { expiration: "300000" });
    const { seen, reach } = await quickConsumer(queue);
    await reach(501);
    expect(seen.mostHeld).toBeGreaterThan(1);
  });

  test("there is none after a message with a short TTL", async () => {
    const queue = await backlog(80);
    await queue.send(80, { expiration: "0" });
    const { seen, reach } = await quickConsumer(queue);
    await reach(80);
    expect(seen.mostHeld).toBe(1);
  });

  test("a consumer that loses its connections while it reads ahead handles each message once", async () => {
    const queue = await backlog(4000);
    const primaries = await redis.primaries();
    let cuts = 0;
    let lastCutAt = 0;
    const { seen, reach } = await quickConsumer(queue, {}, (_, { unsettled }) => {
      if (unsettled < 10 || seen.numbers.length < lastCutAt + 700) return false;
      lastCutAt = seen.numbers.length;
      cuts++;
      for (const node of primaries) void node.command("CLIENT", "KILL", "TYPE", "normal");
      return false;
    });
    await reach(4000);
    await expect.poll(queue.statistics).toMatchObject({ ready: 0, unacked: 0, acked: 4000 });
    expect(seen.numbers.toSorted((a, b) => a - b)).toEqual(range(4000));
    expect(seen.mostInHand).toBe(1);
    expect(cuts).toBeGreaterThan(1);
  });

  test("a message that expires while it waits is not started", async () => {
    const queue = await backlog(1000);
    const { seen, reach } = await quickConsumer(queue, {}, (delivery, subscription) => {
      if (numberOf(delivery) !== 999) return false;
      void queue.send(1000, { expiration: "1" }).then(async () => {
        await queue.send(1001);
        await eventually(async () => (await queue.statistics()).unacked !== 2);
        setTimeout(() => subscription.ack(delivery), 5);
      });
      return true;
    });
    await reach(1001);
    expect(seen.numbers.slice(999)).toEqual([999, 1001]);
  });

  test("a count and a close find in the queue, unflagged, what had not started", async () => {
    const queue = await backlog(2000);
    const counted = await stuckConsumer(queue);
    await returnReadAhead(broker.vhost(), queue.name);
    expect(await queue.statistics()).toMatchObject({ unacked: 1, ready: 1999 - numberOf(counted.kept) });

    const closed = await stuckConsumer(queue);
    await closed.subscription.close();
    const [first, ...rest] = await queue.peek();
    expect([numberOf(first), first.failedAttempts]).toEqual([numberOf(closed.kept), 1]);
    expect(rest.map(numberOf)).toEqual(range(1999 - numberOf(first), numberOf(first) + 1));
    expect(rest.filter(({ redelivered, failedAttempts }) => redelivered || failedAttempts > 0)).toEqual([]);
  });

  test.each(["sleep", "block"])(
    "when 1 ms jobs turn into an endless %s, an idle worker gets the rest",
    async (turn) => {
      for (let take = 1; ; take++) {
        const queue = await backlog(160);
        const idle = await queue.consume({ prefetch: 0, autoAck: true });
        const { child, starts, turned } = startWorker(queue, { at: 150, turn, forMs: ENDLESS_MS });
        await turned;
        idle.subscription.setPrefetch(100);
        await eventually(() => idle.received.length >= 9);
        expect(idle.numbers().sort()).toEqual(range(9, 151));
        expect(idle.received.filter(({ redelivered, failedAttempts }) => redelivered || failedAttempts > 0)).toEqual(
          [],
        );
        await expect.poll(queue.statistics).toMatchObject({ ready: 0, unacked: 1, acked: 159 });
        expect(starts.map(({ number }) => number)).toEqual(range(151));
        const { delivered } = await queue.statistics();
        child.kill("SIGKILL");
        if (delivered > 160) return;
        expect(take, "nothing had been read ahead").toBeLessThan(TAKES);
      }
    },
  );

  test("a worker that wakes from a block starts nothing that went back, and goes on", async () => {
    const queue = await backlog(200);
    const other = await queue.consume({ prefetch: 0 });
    const { starts, turned } = startWorker(queue, { at: 150, turn: "block", forMs: 600 });
    await turned;
    await expect.poll(queue.statistics, { interval: 10 }).toMatchObject({ unacked: 1 });
    other.subscription.setPrefetch(5);
    await eventually(() => starts.at(-1).number === 199);
    expect(other.numbers()).toEqual(range(5, 151));
    expect(starts.map(({ number }) => number)).toEqual([...range(151), ...range(44, 156)]);
    await expect.poll(queue.statistics).toMatchObject({ ready: 0, unacked: 5, acked: 195, redelivered: 0 });
  });

  test("an explicit prefetch is all that a worker holds", async () => {
    const queue = await backlog(160);
    await startWorker(queue, { at: 150, turn: "block", forMs: ENDLESS_MS, options: { prefetch: 1 } }).turned;
    expect(await queue.statistics()).toMatchObject({ delivered: 151, acked: 150 });
  });

  test("crashes use up the delivery limit of the message that causes them, and of no other", async () => {
    const dead = await openQueue(broker);
    const route = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name };
    const queue = await backlog(200, { "x-queue-type": "quorum", "x-delivery-limit": 0, ...route });
    const sessions = new Set((await broker.session.registry.list()).keys());
    // At most the first crash, which leaves Redis unable to tell what had started, is free.
    for (let crashes = 0; (await dead.statistics()).ready === 0; crashes++) {
      expect(crashes).toBeLessThan(2);
      await startWorker(queue, { at: 150, turn: "crash" }).exited;
      for (const id of (await broker.session.registry.list()).keys()) {
        if (!sessions.has(id)) await broker.session.registry.leave(id, 5000);
      }
      await eventually(async () => {
        const [{ ready, unacked, acked }, letters] = [await queue.statistics(), await dead.statistics()];
        return unacked === 0 && ready + acked + letters.ready === 200;
      });
    }
    expect((await dead.peek()).map(numberOf)).toEqual([150]);
    expect((await queue.peek()).map((message) => [numberOf(message), message.failedAttempts])).toEqual(
      range(49, 151).map((number) => [number, 0]),
    );
  });
});
