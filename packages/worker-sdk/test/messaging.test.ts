import { setTimeout as sleep } from "node:timers/promises";
import { Admin } from "@warrenmq/admin";
import { Broker } from "@warrenmq/core";
import { deployments, eventually } from "@warrenmq/testkit";
import { connect, defineExchange, defineProcedure, defineQueue, RemoteError } from "@warrenmq/worker-sdk";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { aborted, gate, never, range, unique, useSite } from "./harness.js";

const code = (code) => ({ code });

describe.each(deployments)("on $name", ({ start }) => {
  const site = useSite(start);

  async function asOperator(work) {
    const broker = await Broker.open(site.redis.url, { role: "tool" });
    return work(new Admin(broker), broker).finally(() => broker.close());
  }

  describe.concurrent("publishing", () => {
    it("carries text, bytes and JSON", async () => {
      const bodies = ["héllo", "", Buffer.from([0, 255]), { a: [1] }, {}, 0, false, null];
      expect(await site.bodies(await site.queue({}, bodies), bodies.length)).toEqual(bodies);
    });

    it("decodes by content type, and leaves bytes that it cannot read", async () => {
      const queue = await site.queue();
      const bytes = Buffer.from('"é"');
      await site.broker.send(queue, bytes, { contentType: "application/problem+json; charset=UTF-8" });
      await site.broker.send(queue, bytes, { contentType: "text/csv" });
      await site.broker.send(queue, bytes, { contentType: "text/plain; charset=latin1" });
      await site.broker.send(queue, bytes, { contentType: "application/json", contentEncoding: "gzip" });
      expect(await site.bodies(queue, 4)).toEqual(["é", '"é"', bytes, bytes]);
    });

    it("keeps every property and header", async () => {
      const queue = await site.queue();
      const headers = {
        n: -3,
        big: 2n ** 60n,
        f: 0.5,
        no: null,
        at: new Date(5000),
        b: Buffer.from([255]),
        t: { l: [true, "x"] },
      };
      const texts = [
        "contentType",
        "contentEncoding",
        "correlationId",
        "replyTo",
        "messageId",
        "type",
        "userId",
        "appId",
        "clusterId",
      ];
      const properties = {
        ...Object.fromEntries(texts.map((name) => [name, `my ${name}`])),
        ...{ headers, persistent: false, priority: 7, ttlMs: 60_000, timestamp: new Date(1_700_000_000_000) },
      };
      await site.broker.send(queue, "x", properties);
      await site.broker.send(queue, "y");
      const [full, plain] = await site.take(queue, 2);
      expect(full.properties).toEqual(properties);
      expect(plain.properties).toEqual({ contentType: "text/plain", persistent: true });
    });

    it("stores a large body as it was when published", async () => {
      const queue = await site.queue();
      const body = Buffer.alloc(100_000, 1);
      const storing = site.broker.send(queue, body);
      body.fill(2);
      await storing;
      expect((await site.bodies(queue, 1))[0].equals(Buffer.alloc(100_000, 1))).toBe(true);
    });

    it("says when a message went nowhere", async () => {
      const { broker } = site;
      expect(await broker.publish("amq.direct", unique(), "x")).toEqual({ routed: false });
      await expect(broker.publish("amq.direct", unique(), "x", { mandatory: true })).rejects.toMatchObject(
        code("unroutable"),
      );
      await expect(broker.send("missing", "x")).rejects.toThrow("no queue 'missing'");
      await expect(broker.publish("", "missing", "x")).rejects.toMatchObject(code("unroutable"));
      await expect(broker.publish("missing", "", "x")).rejects.toMatchObject(code("not_found"));
      const full = await site.queue({ maxLength: 1, overflow: "reject-publish" }, ["x"]);
      await expect(broker.send(full, "y")).rejects.toMatchObject(code("rejected"));
    });

    it("routes through chained and alternate exchanges, headers, CC and BCC", async () => {
      const { broker } = site;
      const rest = defineExchange(unique(), { type: "fanout" });
      const front = defineExchange(unique(), { type: "topic", alternateExchange: rest });
      const inner = defineExchange(unique(), { type: "headers", internal: true, bindings: [front.on("in.#")] });
      const pdfs = defineQueue(unique(), { bindings: [inner.on("", { arguments: { kind: "pdf" } })] });
      const others = defineQueue(unique(), { bindings: [rest.on()] });
      const audit = defineQueue(unique());
      await broker.declare(pdfs, others, audit);
      await broker.bind(audit, front, "audit");
      await broker.publish(front, "x", "a", { cc: ["in.a"], bcc: ["audit"], headers: { kind: "pdf" } });
      await broker.unbind(audit, front, "audit");
      await broker.publish(front, "audit", "b");
      expect((await site.take(audit, 1)).map(({ headers }) => headers)).toEqual([{ kind: "pdf", CC: ["in.a"] }]);
      expect([await site.bodies(pdfs, 1), await site.bodies(others, 1)]).toEqual([["a"], ["b"]]);
    });

    it("refuses bad options and bodies by name", async () => {
      const { broker } = site;
      const refusals = [
        [() => broker.send("q", "x", { delay: 5 }), "send has no option 'delay'"],
        [() => broker.send("q", "x", { constructor: 5 }), "no option 'constructor'"],
        [() => broker.send("q", "x", { priority: 256 }), "'priority' of send must be an integer from 0 to 255"],
        [() => broker.send("q", undefined), "not Undefined"],
        [() => broker.send("q", new Map([[1, 2]])), "not Map"],
        [() => broker.send("q", 1n), "cannot be written as JSON"],
        [() => broker.send("q", Buffer.alloc(2 ** 24 + 1)), "larger than configured max size"],
        [() => broker.consume("q", { concurrency: 0 }, never), "'concurrency'"],
        [() => broker.consume("q", { concurrency: 4, prefetch: 2 }, never), "'prefetch' is 2"],
        [() => broker.consume("q", { retry: { attempts: 2 } }, never), "no option 'attempts'"],
        [() => broker.consume("q", {}), "the handler, which comes last, must be a function"],
        [() => broker.send("q", Number.NaN), "cannot be written as JSON: NaN"],
        [() => broker.declareQueue("q", { maxLength: 1, arguments: { "x-max-length": 2 } }), "both by an option"],
        [() => broker.declare("q"), "use declareExchange or declareQueue"],
        [() => connect(site.redis.url, { vhost: "missing" }), "missing"],
      ];
      for (const [attempt, text] of refusals) await expect(attempt()).rejects.toThrow(text);
      await expect(broker.declareQueue(await site.queue(), { maxLength: 1 })).rejects.toMatchObject(
        code("precondition_failed"),
      );
    });

    it("gets, purges and deletes", async () => {
      const { broker } = site;
      const queue = await site.queue({}, range(4));
      (await broker.get(queue)).nack();
      await broker.flush();
      const again = await broker.get(queue);
      expect([again.body, again.redelivered]).toEqual([0, true]);
      again.ack();
      await broker.flush();
      await expect(broker.deleteQueue(queue, { ifEmpty: true })).rejects.toThrow("not empty");
      expect(await broker.purge(queue)).toBe(3);
      expect(await broker.get(queue)).toBeUndefined();
      await broker.deleteQueue(queue);
      await expect(broker.inspect(queue)).rejects.toMatchObject(code("not_found"));
    });
  });

  describe.concurrent("consuming", () => {
    it("keeps concurrency and prefetch apart, and pauses", async () => {
      const queue = await site.queue({}, range(10));
      const { open, opened } = gate();
      const seen = [];
      const consumer = await site.broker.consume(queue, { concurrency: 2, prefetch: 5 }, ({ body, redelivered }) => {
        seen.push([body, redelivered]);
        return opened;
      });
      await eventually(() => seen.length === 2);
      await site.counts(queue, { unacked: 5 });
      await consumer.pause();
      open();
      await site.counts(queue, { unacked: 0, ready: 8 });
      expect(seen).toHaveLength(2);
      await consumer.resume();
      await site.counts(queue, { acked: 10 });
      expect(seen).toEqual(range(10).map((body) => [body, false]));
    });

    it("by default leaves to others what a slow worker cannot start", async () => {
      const queue = await site.queue({}, range(10));
      await site.broker.consume(queue, never);
      expect(await site.bodies(queue, 9)).toEqual(range(10).slice(1));
    });

    it("leaves settling to the application in manual mode", async () => {
      const dead = unique();
      const queue = await site.queue({ deadLetterQueue: dead }, range(3));
      const held = [];
      await site.broker.consume(queue, { ack: "manual", prefetch: 3 }, (message) => held.push(message));
      await eventually(() => held.length === 3);
      held[0].ack();
      held[0].reject();
      held[1].reject();
      held[2].nack();
      await eventually(() => held.length === 4);
      expect([held[3].body, held[3].attempt]).toEqual([2, 2]);
      expect(await site.bodies(dead, 1)).toEqual([1]);
    });

    it("batches, and keeps one bad message from taking the others along", async () => {
      const queue = await site.queue({}, range(7));
      await site.broker.send(queue, "{", { contentType: "application/json" });
      const done = [];
      const options = { size: 4, waitMs: 20, retry: { maxAttempts: 2, initialDelayMs: 0 } };
      await site.broker.consumeBatches(queue, options, (messages) => {
        const bodies = messages.map(({ body }) => body);
        if (bodies.includes(1)) throw new Error("no");
        done.push(bodies);
      });
      expect((await site.take(`${queue}.dead`, 2)).map(({ text }) => text)).toEqual(["1", "{"]);
      await site.counts(queue, { acked: 6 });
      expect(done).toEqual([[0], [2], [3], [4, 5, 6]]);
    });

    it("validates by routing key, and dead-letters the rest with the reason", async () => {
      const messages = {
        "order.placed": z.object({ at: z.coerce.date() }),
        "order.paid": z.number().refine(async (n) => n > 0),
        other: z.any(),
      };
      const orders = defineExchange(unique(), { type: "topic", messages });
      const queue = defineQueue(unique(), {
        bindings: [orders.on("order.*")],
        retry: { maxAttempts: 2, initialDelayMs: 1 },
      });
      const seen = [];
      await site.broker.consume(queue, ({ body }) => seen.push(body));
      await site.broker.publish(orders, "order.placed", Buffer.from('{"at":0}'));
      await site.broker.publish(orders, "order.placed", { at: "soon" });
      await site.broker.publish(orders, "order.paid", -1);
      await site.broker.publish(orders, "order.lost", 1);
      await site.broker.publish(orders, "order.paid", 5);
      expect((await site.take(`${queue.name}.dead`, 3)).map(({ headers }) => headers["x-error"])).toEqual([
        expect.stringMatching(/^invalid body: at: /),
        expect.stringMatching(/^invalid body: Invalid/),
        expect.stringContaining("no schema for key 'order.lost'"),
      ]);
      await eventually(() => expect(seen).toEqual([{ at: new Date(0) }, 5]));
      expect(() => orders.on("ordr.#")).toThrow("matches no message");
    });

    it("retries a key that it has no schema for, so that a newer worker can take it", async () => {
      const [exchange, name] = [unique(), unique()];
      const version = (messages) => {
        const orders = defineExchange(exchange, { type: "topic", messages });
        return defineQueue(name, { bindings: [orders.on("order.*")] });
      };
      const seen = [];
      const old = await site.broker.consume(version({ "order.placed": z.number() }), () => seen.push("old"));
      await site.broker.publish(exchange, "order.refunded", 7);
      await site.counts(name, { retrying: 1, deadLettered: 0 });
      await old.close();
      await site.broker.consume(version({ "order.refunded": z.number() }), ({ body }) => seen.push(body));
      await eventually(() => expect(seen).toEqual([7]));
    });

    it("refuses a body that encoding would make invalid, and keeps order behind an asynchronous schema", async () => {
      const refusal = { code: "invalid_argument", message: expect.stringMatching(/would arrive.* at: /) };
      for (const [schema, at] of [
        [z.date(), new Date()],
        [z.set(z.number()), new Set([1])],
        [z.array(z.undefined()), [undefined]],
        [z.nan(), Number.NaN],
      ]) {
        const body = z.object({ at: z.any().refine((value) => schema.safeParse(value).success) });
        const queue = await site.broker.declareQueue(unique(), { schema: body });
        await expect(site.broker.send(queue, { at })).rejects.toMatchObject(refusal);
        const exchange = defineExchange(unique(), { messages: { key: body } });
        await expect(site.broker.publish(exchange, "key", { at })).rejects.toMatchObject(refusal);
        await expect(site.broker.call(defineProcedure(unique(), { input: body }), { at })).rejects.toMatchObject(
          refusal,
        );
        await site.counts(queue, { published: 0 });
      }

      const schema = z.object({ at: z.coerce.date() }).refine(({ at }) => sleep(20, at > 0));
      const queue = await site.broker.declareQueue(unique(), { schema });
      const bodies = [{ at: new Date(1) }, { at: new Date(0) }, { at: 2 }];
      const sending = Promise.allSettled(bodies.map((body) => site.broker.send(queue, body)));
      await site.broker.flush();
      expect((await site.broker.inspect(queue)).ready).toBe(2);
      expect((await sending).map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
      expect(await site.bodies(queue.name, 2)).toEqual([{ at: new Date(1).toJSON() }, { at: 2 }]);
    });

    it("closes: finishes what it can, aborts the rest, spends no attempt, and deletes exclusive queues", async () => {
      const broker = await site.connect();
      const own = await broker.declareQueue();
      const [queue, results] = [await site.queue({}, ["quick", "stuck", "unstarted"]), await site.queue()];
      const { open, opened } = gate();
      const signals = [];
      await broker.consume(queue, { concurrency: 2, prefetch: 3 }, async ({ body }, { signal }) => {
        signals.push(signal);
        await (body === "quick" ? opened : never());
        await broker.send(results, body);
      });
      await eventually(() => signals.length === 2);
      const closing = broker.close({ graceMs: 1000 });
      open();
      await closing;
      expect(signals[1].reason).toMatchObject(code("closed"));
      expect(await site.bodies(results, 1)).toEqual(["quick"]);
      const left = await site.take(queue, 2);
      expect(left.map(({ body, redelivered, attempt }) => [body, redelivered, attempt])).toEqual([
        ["stuck", true, 1],
        ["unstarted", false, 1],
      ]);
      await expect(site.broker.inspect(own)).rejects.toMatchObject(code("not_found"));
      await expect(broker.send(queue, "late")).rejects.toMatchObject(code("closed"));
    });

    it("lets a handler cancel its own consumer", async () => {
      const queue = await site.queue({}, range(3));
      const consumer = await site.broker.consume(queue, { prefetch: 3 }, () => consumer.cancel());
      await site.counts(queue, { consumers: 0, acked: 1, ready: 2 });
    });

    it("aborts when its queue is deleted, and resumes once that is back", async () => {
      const broker = await site.connect();
      const queue = await site.queue({}, ["first"]);
      const [statuses, seen] = [[], []];
      broker.on("status", ({ type }) => statuses.push(type));
      await broker.consume(
        queue,
        async ({ body, signal }) => seen.push(body) > 1 || seen.push((await aborted(signal)).code),
      );
      await eventually(() => seen.length === 1);
      await site.broker.deleteQueue(queue);
      await eventually(() => statuses.includes("recovery_delayed"));
      await site.broker.declareQueue(queue);
      await site.broker.send(queue, "second");
      await eventually(() => seen.length === 3);
      expect(seen).toEqual(["first", "not_found", "second"]);
      await broker.deleteQueue(queue);
      await broker.close();
      expect(statuses).toEqual(["consumer_interrupted", "recovery_delayed", "consumer_resumed", "closed"]);
    });

    it("brings back an exclusive queue and its bindings after being taken for dead", async () => {
      const name = unique("lost");
      const broker = await site.connect({ name });
      const exchange = await broker.declareExchange(unique(), { type: "fanout", autoDelete: true });
      const queue = await broker.declareQueue();
      await broker.bind(queue, exchange);
      const [statuses, seen] = [[], []];
      broker.on("status", ({ type }) => statuses.push(type));
      await broker.consume(queue, ({ body }) => seen.push(body));
      await asOperator(async (_, { session: { registry } }) => {
        const [id] = [...(await registry.list())].find(([, session]) => session.name === name);
        await registry.leave(id, 5000);
      });
      await eventually(() => statuses.includes("session_lost"));
      await eventually(() => statuses.lastIndexOf("queue_restored") > statuses.indexOf("session_lost"));
      await site.broker.publish(exchange, "", "again", { mandatory: true });
      await eventually(() => expect(seen).toEqual(["again"]));
    });

    it("shows in listings, and closes when an operator says so", async () => {
      const broker = await site.connect({ name: "billing" });
      const queue = await site.queue();
      const { tag } = await broker.consume(queue, never);
      const statuses = [];
      broker.on("status", (status) => statuses.push(status));
      await asOperator(async (admin) => {
        expect(await admin.topology.consumers("/", queue)).toMatchObject([{ consumer_tag: tag }]);
        expect(await admin.clients.close({ name: broker.id }, "deploy")).toBe(1);
      });
      await eventually(() =>
        expect(statuses).toEqual([{ type: "closed_by_operator", reason: "deploy" }, { type: "closed" }]),
      );
    });
  });

  describe.concurrent("calls", () => {
    it("returns results, remote errors and contract faults", async () => {
      const caller = await site.connect();
      const half = defineProcedure(unique(), { input: z.number(), output: z.int() });
      await site.broker.serve(half, (n) => {
        if (n < 0) throw Object.assign(new RangeError("negative"), { code: "E_SIGN" });
        return n / 2;
      });
      expect(await Promise.all(range(50).map((n) => caller.call(half, n * 2)))).toEqual(range(50));
      const error = await caller.call(half, -2).catch((error) => error);
      expect(error).toBeInstanceOf(RemoteError);
      expect(error).toMatchObject({
        code: "remote_error",
        message: "negative",
        remoteName: "RangeError",
        remoteCode: "E_SIGN",
      });
      await expect(caller.call(half, "2")).rejects.toThrow("invalid body");
      await expect(caller.call(half, 1)).rejects.toMatchObject(code("malformed"));
      const echo = unique();
      await site.broker.serve(echo, (input) => input);
      expect(await caller.call(echo, undefined)).toBeUndefined();
    });

    it("fails a call that nobody serves, and leaves no request behind", async () => {
      await expect(site.broker.call(unique(), 1)).rejects.toThrow("it has no queue");
      const queue = await site.queue();
      await expect(site.broker.call(queue, 1)).rejects.toThrow("has no consumer");
      expect((await site.broker.inspect(queue)).ready).toBe(0);
    });

    it.each([1, 5])("times out, and does not run what has expired (prefetch %i)", async (prefetch) => {
      const name = unique();
      const { open, opened } = gate();
      const seen = [];
      await site.broker.serve(name, { concurrency: 1, prefetch }, (input) => seen.push(input) && opened);
      await expect(site.broker.call(name, "x", { signal: AbortSignal.abort(new Error("stop")) })).rejects.toThrow(
        "stop",
      );
      const first = site.broker.call(name, "first");
      await eventually(() => seen.length === 1);
      await expect(site.broker.call(name, "late", { timeoutMs: 50 })).rejects.toMatchObject(code("timeout"));
      // The server allows for the time that its quickest delivery took.
      await sleep(600);
      open("done");
      expect([await first, await site.broker.call(name, "last")]).toEqual(["done", "done"]);
      expect(seen).toEqual(["first", "last"]);
    });
  });
});
