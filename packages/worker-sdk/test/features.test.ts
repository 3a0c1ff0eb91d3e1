import { setTimeout as sleep } from "node:timers/promises";
import { Broker } from "@warrenmq/core";
import { deployments, eventually } from "@warrenmq/testkit";
import { DeadLetter, defineExchange, defineQueue, Postpone } from "@warrenmq/worker-sdk";
import { describe, expect, it } from "vitest";
import { aborted, never, range, unique, useSite } from "./harness.js";

const DAY_MS = 86_400_000;
const LONG_WAIT = { initialDelayMs: DAY_MS };
const fail = () => Promise.reject(new Error("no luck"));
const idsOf = (events, type) => events.filter((event) => event.type === type).map(({ id }) => id);
const keyed = (key, more = {}) => ({ headers: { key }, ...more });

describe.each(deployments)("on $name", ({ start }) => {
  const site = useSite(start);

  describe.concurrent("retries", () => {
    it("backs off, then dead-letters with the error and the count", async () => {
      const queue = await site.queue({}, ["x"]);
      const [times, outcomes] = [[], []];
      site.broker.on("status", (status) => status.queue === queue && outcomes.push(status.outcome));
      await site.broker.consume(
        queue,
        { retry: { maxAttempts: 3, initialDelayMs: 100 } },
        () => times.push(Date.now()) && fail(),
      );
      const [{ headers }] = await site.take(`${queue}.dead`, 1);
      expect(headers).toMatchObject({ "x-error": "no luck", "x-attempts": 3 });
      expect(times[1] - times[0]).toBeGreaterThanOrEqual(49);
      expect(times[2] - times[1]).toBeGreaterThanOrEqual(99);
      expect(outcomes).toEqual(["retry", "retry", "dead_letter"]);
    });

    it("follows the queue's policy, also one set while it consumes", async () => {
      const queue = await site.queue();
      await site.broker.consume(queue, fail);
      const operator = await Broker.open(site.redis.url, { role: "tool" });
      const definition = { "retry-max-attempts": 2, "retry-initial-delay": 1 };
      await operator
        .vhost()
        .policies.set({ name: queue, pattern: `^${queue}$`, applyTo: "queues", priority: 0, definition });
      await operator.close();
      await site.broker.send(queue, "x");
      expect((await site.take(`${queue}.dead`, 1))[0].headers["x-attempts"]).toBe(2);
    });

    it("postpones without spending an attempt, and dead-letters on request with any text", async () => {
      const dead = unique();
      const queue = await site.queue({ deadLetterQueue: dead, retry: { maxAttempts: 2 } }, ["x"]);
      const attempts = [];
      await site.broker.consume(queue, ({ attempt }) => {
        throw attempts.push(attempt) < 4 ? new Postpone({ delayMs: 5 }) : new DeadLetter("half \ud83d");
      });
      expect((await site.take(dead, 1))[0].headers).toMatchObject({ "x-error": "half \ufffd", "x-attempts": 1 });
      expect(attempts).toEqual([1, 1, 1, 1]);
    });

    it("does not count a waiting retry towards the length limit, and purges it", async () => {
      const queue = await site.queue({ retry: LONG_WAIT, maxLength: 1, overflow: "reject-publish" }, ["x"]);
      const consumer = await site.broker.consume(queue, fail);
      await site.counts(queue, { retrying: 1 });
      await consumer.close();
      await site.broker.send(queue, "y");
      expect(await site.broker.purge(queue)).toBe(2);
    });

    it("does not retry past the TTL", async () => {
      const dead = unique();
      const queue = await site.queue({ deadLetterQueue: dead, messageTtlMs: 300 });
      await site.broker.consume(queue, { retry: { maxAttempts: 1000, initialDelayMs: 20, maxDelayMs: 20 } }, fail);
      await site.broker.send(queue, "x");
      expect((await site.take(dead, 1))[0].headers["x-first-death-reason"]).toBe("expired");
    });
  });

  describe.concurrent("delays", () => {
    it("fires in order of due time, and holds one for 60 days until it is purged", async () => {
      const queue = await site.queue();
      const sentAt = Date.now();
      await Promise.all(
        [60 * DAY_MS, 900, 300, 0, 600].map((delayMs) => site.broker.send(queue, delayMs, { delayMs })),
      );
      const messages = await site.take(queue, 4);
      expect(messages.map(({ body }) => body)).toEqual([0, 300, 600, 900]);
      for (const { body, enqueuedAt } of messages) expect(enqueuedAt - sentAt).toBeGreaterThanOrEqual(body);
      await site.counts(queue, { delayed: 1, ready: 0 });
      expect(await site.broker.purge(queue)).toBe(1);
    });

    it("applies TTL, priority and the length limit from the due time", async () => {
      const queue = await site.queue({ maxPriority: 5, maxLength: 1, overflow: "reject-publish" }, ["plain"]);
      await site.broker.send(queue, "urgent", { delayMs: 20, priority: 5 });
      await site.counts(queue, { ready: 2 });
      expect(await site.bodies(queue, 2)).toEqual(["urgent", "plain"]);
      const brief = await site.queue({ messageTtlMs: 400 });
      const taking = site.bodies(brief, 1);
      await site.broker.send(brief, "x", { delayMs: 800 });
      expect(await taking).toEqual(["x"]);
    });
  });

  describe.concurrent("keyed order", () => {
    it("runs each key in order and one at a time, through retries", async () => {
      const queue = await site.queue({ orderedBy: "key", retry: { initialDelayMs: 4 } });
      await Promise.all(range(120).map((n) => site.broker.send(queue, n, keyed(n % 6))));
      const [done, busy, overlaps] = [range(6).map(() => []), new Set(), []];
      const handler = async ({ body, attempt }) => {
        if (busy.has(body % 6)) overlaps.push(body);
        busy.add(body % 6);
        await sleep(body % 3);
        busy.delete(body % 6);
        if (body % 7 === 0 && attempt < 3) throw new Error("again");
        done[body % 6].push(body);
      };
      await Promise.all(range(2).map(() => site.broker.consume(queue, { concurrency: 4 }, handler)));
      await site.counts(queue, { acked: 120 });
      expect(overlaps).toEqual([]);
      expect(done).toEqual(range(6).map((key) => range(20).map((n) => n * 6 + key)));
    });

    it("lets other keys pass a blocked one, whose line expires and is purged", async () => {
      const queue = await site.queue({ orderedBy: "key", retry: LONG_WAIT });
      const seen = [];
      await site.broker.consume(queue, ({ body }) => seen.push(body) && body === "bad" && fail());
      await site.broker.send(queue, "bad", keyed("a"));
      await site.broker.send(queue, "brief", keyed("a", { ttlMs: 50 }));
      await Promise.all(range(500).map((n) => site.broker.send(queue, n, keyed("a"))));
      await site.broker.send(queue, "other", keyed("b"));
      await site.counts(queue, { acked: 1, keyBlocked: 500, retrying: 1 });
      expect(await site.broker.purge(queue)).toBe(501);
      await site.broker.send(queue, "fresh", keyed("a"));
      await site.counts(queue, { acked: 2 });
      expect(seen).toEqual(["bad", "other", "fresh"]);
    });

    it("orders a key's waiting messages by priority", async () => {
      const queue = await site.queue({ orderedBy: "key", maxPriority: 5 });
      await site.broker.send(queue, "low", keyed("a"));
      await site.broker.send(queue, "high", keyed("a", { priority: 5 }));
      expect(await site.bodies(queue, 2)).toEqual(["high", "low"]);
    });
  });

  describe.concurrent("deduplication", () => {
    it("confirms and drops a repeated id, per queue, even after a purge", async () => {
      const exchange = defineExchange(unique(), { type: "fanout" });
      const once = defineQueue(unique(), { dedupWindowMs: DAY_MS, bindings: [exchange.on()] });
      const all = defineQueue(unique(), { bindings: [exchange.on()] });
      await site.broker.declare(once, all);
      const publish = (messageId) => site.broker.publish(exchange, "", "x", { messageId });
      expect(await Promise.all(["a", "a", "b", undefined, undefined].map(publish))).toEqual(
        Array(5).fill({ routed: true }),
      );
      expect(await site.broker.purge(once)).toBe(4);
      await publish("b");
      expect(await site.broker.inspect(once)).toMatchObject({ ready: 0, deduplicated: 2 });
      expect(await site.broker.inspect(all)).toMatchObject({ ready: 6 });
    });

    it("forgets an id after the window, and does not remember one that was refused", async () => {
      const brief = await site.queue({ dedupWindowMs: 50 });
      await eventually(async () => {
        await site.broker.send(brief, "x", { messageId: "a" });
        return (await site.broker.inspect(brief)).ready === 2;
      });
      const full = await site.queue({ dedupWindowMs: DAY_MS, maxLength: 1, overflow: "reject-publish" }, ["x"]);
      await expect(site.broker.send(full, "y", { messageId: "a" })).rejects.toThrow("full queue");
      await site.broker.purge(full);
      await site.broker.send(full, "y", { messageId: "a" });
      expect(await site.bodies(full, 1)).toEqual(["y"]);
    });
  });

  describe.concurrent("across processes", { timeout: 90_000 }, () => {
    it("dead-letters a message that kills its workers, and none that were with it", async () => {
      const queue = await site.queue({ retry: { maxAttempts: 2 } }, [
        { id: "before", sleepMs: 200 },
        { id: "poison", crashes: 99 },
        { id: "after", sleepMs: 200 },
      ]);
      const events = [];
      for (const _ of range(2)) await (await site.worker(queue, { concurrency: 3 }, events)).exited;
      await site.worker(queue, { concurrency: 3 }, events);
      await site.counts(queue, { acked: 2, ready: 0, unacked: 0 });
      const dead = await site.take(`${queue}.dead`, 1);
      expect(dead.map(({ body, headers }) => [body.id, headers["x-attempts"]])).toEqual([["poison", 2]]);
    });

    it("keeps a key's order through a crash", async () => {
      const queue = await site.queue({ orderedBy: "key" });
      const events = [];
      await Promise.all(range(2).map(() => site.worker(queue, { concurrency: 4 }, events)));
      await Promise.all(range(6).map((id) => site.broker.send(queue, { id, crashes: Number(id === 2) }, keyed("a"))));
      await eventually(() => idsOf(events, "end").length === 6);
      expect(idsOf(events, "start")).toEqual([0, 1, 2, 2, 3, 4, 5]);
    });

    it("loses an auto-acked message with its worker", async () => {
      const queue = await site.queue({}, [{ id: 1, crashes: 1 }, { id: 2 }]);
      await (await site.worker(queue, { ack: "auto" })).exited;
      expect(await site.bodies(queue, 1)).toEqual([{ id: 2 }]);
    });

    it("holds a rate limit and a concurrency limit, and exits by itself after close", async () => {
      const queue = await site.queue({ maxConcurrency: 3, rateLimit: { count: 20 } });
      const events = [];
      const workers = await Promise.all(range(2).map(() => site.worker(queue, { concurrency: 10 }, events)));
      const sentAt = Date.now();
      await Promise.all(range(20).map((id) => site.broker.send(queue, { id, sleepMs: id < 15 ? 0 : 600 })));
      await eventually(() => idsOf(events, "end").length === 20);
      const starts = events
        .filter(({ type }) => type === "start")
        .map(({ at }) => at)
        .sort();
      for (const [index, at] of starts.entries()) expect(at - sentAt).toBeGreaterThanOrEqual(index * 50 - 2);
      const endsBy = (time) => events.filter(({ type, at }) => type === "end" && at <= time).length;
      expect(Math.max(...starts.map((at, index) => index + 1 - endsBy(at)))).toBe(3);
      for (const { child } of workers) child.send("close");
      expect(await Promise.all(workers.map(({ exited }) => exited))).toEqual([
        [0, null],
        [0, null],
      ]);
    });

    it("leaves a message with a handler that blocks its event loop", async () => {
      const queue = await site.queue({}, [{ id: 1, blockMs: 4000 }]);
      const { events } = await site.worker(queue);
      await eventually(() => events.length > 0);
      const stolen = [];
      await site.broker.consume(queue, ({ body }) => stolen.push(body));
      await site.counts(queue, { acked: 1 });
      expect(stolen).toEqual([]);
    });

    it("takes a message from a blocked process at the consumer timeout", async () => {
      const queue = await site.queue({}, [{ id: 1, blockMs: 60_000 }]);
      const { events } = await site.worker(queue, { timeoutMs: 300 });
      await eventually(() => events.length > 0);
      expect((await site.take(queue, 1)).map(({ attempt }) => attempt)).toEqual([2]);
    });

    it("fails a hung job alone, and times the others from their own start", async () => {
      const queue = await site.queue({ consumerTimeoutMs: 1500, retry: { maxAttempts: 1 } }, ["hangs", ...range(12)]);
      const started = [];
      await site.broker.consume(queue, { concurrency: 3, prefetch: 13 }, ({ body, signal }) => {
        started.push(body);
        return body === "hangs" ? never() : sleep(900, undefined, { signal });
      });
      await site.counts(queue, { acked: 12, deadLettered: 1, redelivered: 0 });
      expect(started).toEqual(["hangs", ...range(12)]);
      const [{ body, headers }] = await site.take(`${queue}.dead`, 1);
      expect([body, headers["x-error"]]).toEqual(["hangs", "The handler passed its timeout of 1500 ms"]);
    });

    it("times out a message that was kept, but no handler that has acked", async () => {
      const queue = await site.queue({ retry: { maxAttempts: 1 } }, ["acks", "keeps"]);
      const messages = [];
      await site.broker.consume(queue, { ack: "manual", concurrency: 2, timeoutMs: 100 }, (message) => {
        messages.push(message);
        if (message.body === "acks") return message.ack() ?? sleep(5000);
      });
      expect(await site.bodies(`${queue}.dead`, 1)).toEqual(["keeps"]);
      expect(messages.map(({ signal }) => signal.aborted)).toEqual([false, true]);
    });

    it("keeps a row of jobs that block, each within the timeout", async () => {
      const queue = await site.queue(
        {},
        range(12).map((id) => ({ id, blockMs: 350, isSilent: true })),
      );
      await site.worker(queue, { prefetch: 12, timeoutMs: 1000 });
      await site.counts(queue, { acked: 12, redelivered: 0 });
    });

    it.for([5, 2])("loses no healthy job to two kills, and runs none past attempt %i", async (maxAttempts) => {
      const jobs = range(8).map((id) => ({ id, sleepMs: 800 }));
      const queue = await site.queue({ consumerTimeoutMs: 2000, retry: { maxAttempts } }, jobs);
      const [options, events] = [{ concurrency: 8 }, []];
      // With two attempts, the second kill meets a job that runs alone on its last, and that one is to blame.
      for (const starts of [8, maxAttempts === 5 ? 16 : 9]) {
        const { child, exited } = await site.worker(queue, options, events);
        await eventually(() => idsOf(events, "start").length >= starts, { intervalMs: 5 });
        child.kill("SIGKILL");
        await exited;
      }
      await site.worker(queue, options, events);
      const deadLettered = maxAttempts === 5 ? 0 : 1;
      await eventually(() => idsOf(events, "end").length >= 8 - deadLettered, { timeoutMs: 60_000 });
      await site.counts(queue, { acked: 8 - deadLettered, deadLettered });
      expect(Math.max(...events.map(({ attempt = 0 }) => attempt))).toBe(Math.min(3, maxAttempts));
    });

    it("aborts a hung handler, consumes on, and in the end dead-letters its message", async () => {
      const queue = await site.queue({}, ["hangs", "fine"]);
      const reasons = [];
      await site.broker.consume(queue, { timeoutMs: 700, retry: { maxAttempts: 2 } }, async ({ body, signal }) => {
        if (body === "fine") return;
        reasons.push((await aborted(signal)).code);
        await never();
      });
      expect(await site.bodies(`${queue}.dead`, 1)).toEqual(["hangs"]);
      await site.counts(queue, { acked: 1 });
      expect(reasons).toEqual(["timeout", "timeout"]);
    });
  });
});
