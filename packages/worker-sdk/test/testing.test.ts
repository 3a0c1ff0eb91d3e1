import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { endProcess, eventually } from "@warrenmq/testkit";
import { connect, defineExchange, defineQueue } from "@warrenmq/worker-sdk";
import { messageFor, startBroker } from "@warrenmq/worker-sdk/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { never, range } from "./harness.js";

const DAY_MS = 86_400_000;
const isGone = (url) => expect(connect(url, { connectTimeoutMs: 50 })).rejects.toMatchObject({ code: "unavailable" });

describe("startBroker", () => {
  it("gives each caller a broker of its own, which wants its password and ends on close", async () => {
    const brokers = await Promise.all(range(3).map((index) => startBroker({ vhost: index ? "shop" : "/" })));
    await Promise.all(brokers.map(async (broker) => broker.send(await broker.declareQueue("same"), 1)));
    for (const broker of brokers) {
      expect((await broker.inspect("same")).ready).toBe(1);
      await expect(connect(broker.url.replace(/:\w+@/, ""))).rejects.toThrow(/password|auth/i);
      await broker[Symbol.asyncDispose]();
      await isGone(broker.url);
    }
  });

  it("leaves no Redis behind a test that is killed", async () => {
    const program = 'console.log((await (await import("@warrenmq/worker-sdk/testing")).startBroker()).url)';
    const child = spawn(process.execPath, ["-e", program], { cwd: import.meta.dirname });
    onTestFinished(() => endProcess(child));
    const url = String((await once(child.stdout, "data"))[0]).trim();
    await (await connect(url)).close();
    await endProcess(child);
    await eventually(() => isGone(url));
  });

  it("says how to get a missing redis-server", async () => {
    vi.stubEnv("PATH", "/nowhere");
    onTestFinished(() => vi.unstubAllEnvs());
    await expect(startBroker()).rejects.toThrow("apt-get install redis-server");
  });

  it("is idle once a chain of handlers and dead letters has run out, on any connection", async () => {
    await using broker = await startBroker();
    await using service = await connect(broker.url, { logger: false });
    const [first, second] = [defineQueue("first"), defineQueue("second", { deadLetterQueue: "dead" })];
    await broker.declare(
      second,
      defineQueue("unread"),
      defineQueue("expires", { messageTtlMs: 0, deadLetterQueue: "dead" }),
    );
    await broker.send("expires", -1);
    await broker.idle();
    expect((await broker.inspect("dead")).ready).toBe(1);

    const seen = [];
    await service.consume(first, async ({ body }) => service.send(second, await sleep(2, body)));
    await service.consume(second, (message) => message.reject());
    await service.consume("dead", ({ body }) => seen.push(body));
    await broker.send("unread", 0);
    for (const round of range(10)) {
      void broker.send(first, round);
      await broker.idle();
      expect(seen.at(-1)).toBe(round);
    }

    await broker.consume("unread", never);
    await expect(broker.idle({ timeoutMs: 50 })).rejects.toThrow("'unread' has 0 ready and 1 unacked");
    await broker.close({ graceMs: 0 });
  });

  it("skips delays in their order, and retries one attempt at a time", async () => {
    await using broker = await startBroker({ logger: false });
    const seen = [];
    const retry = { initialDelayMs: DAY_MS, maxDelayMs: DAY_MS };
    await broker.consume(defineQueue("jobs", { retry, orderedBy: "key" }), ({ body, attempt }) => {
      seen.push(`${body} ${attempt}`);
      if (body === "fails" && attempt < 3) throw new Error("not yet");
    });
    await broker.send("jobs", "late", { delayMs: 3650 * DAY_MS });
    await broker.send("jobs", "soon", { delayMs: DAY_MS });
    for (const body of ["fails", "behind"]) await broker.send("jobs", body, { headers: { key: "a" } });
    for (const expected of [["fails 1"], ["fails 2", "soon 1", "late 1"], ["fails 3", "behind 1"], []]) {
      await broker.idle();
      expect(seen.splice(0)).toEqual(expected);
      await broker.skipDelays();
    }
  });
});

describe("messageFor", () => {
  const schema = z.object({ at: z.coerce.date() });

  it("gives what would arrive", async () => {
    const events = defineExchange("events", { messages: { dated: schema } });
    const message = await messageFor(events, "dated", { at: 0 }, { attempt: 3, messageId: "m", headers: { a: 1 } });
    expect(message).toMatchObject({ exchange: "events", routingKey: "dated", body: { at: new Date(0) }, id: "m" });
    expect(message).toMatchObject({ attempt: 3, redelivered: true, headers: { a: 1 }, outcome: undefined });
    message.abort(new Error("stop"));
    expect(message.signal.reason.message).toBe("stop");
    expect((await messageFor("plain", [new Date(0)])).body).toEqual([new Date(0).toJSON()]);
    await expect(messageFor(defineQueue("q", { schema }), { at: "never" })).rejects.toThrow("invalid body: at");
  });

  it.for([
    ["ack", undefined, {}],
    ["nack", undefined, {}],
    ["reject", undefined, {}],
    ["retry", new Error("why"), { reason: "why" }],
    ["deadLetter", "why", { reason: "why" }],
    ["postpone", { delayMs: 5 }, { delayMs: 5 }],
  ])("records a first %s", async ([type, argument, facts]) => {
    const message = await messageFor("q", 1);
    message[type](argument);
    message.reject();
    expect(message.outcome).toEqual({ type, ...facts });
  });
});
