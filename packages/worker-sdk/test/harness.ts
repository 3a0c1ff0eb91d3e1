import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { endProcess, eventually, killWithParent } from "@warrenmq/testkit";
import { connect } from "@warrenmq/worker-sdk";
import { afterAll, beforeAll } from "vitest";

export const unique = (prefix = "q") => `${prefix}-${randomUUID().slice(0, 8)}`;
export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const aborted = (signal) => once(signal, "abort").then(() => signal.reason);
export const never = () => new Promise(() => {});

export function gate() {
  let open = (_value?: unknown) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** One deployment and one connection for a suite. Tests keep apart by names. */
export function useSite(start) {
  const cleanups = [];
  const site = {
    redis: undefined,
    broker: undefined,

    async connect(options = {}) {
      const broker = await connect(site.redis.url, { logger: false, ...options });
      cleanups.push(() => broker.close({ graceMs: 0 }));
      return broker;
    },

    async queue(options = {}, bodies = []) {
      const { name } = await site.broker.declareQueue(unique(), options);
      await Promise.all(bodies.map((body) => site.broker.send(name, body)));
      return name;
    },

    /** Waits until the queue's counts include these. */
    counts: (queue, expected) =>
      eventually(async () => {
        const counts = await site.broker.inspect(queue);
        for (const [name, count] of Object.entries(expected)) {
          if (counts[name] !== count) throw new Error(`${name} is not ${count}: ${JSON.stringify(counts)}`);
        }
      }),

    /** Consumes until `count` messages have come. */
    async take(queue, count) {
      const messages = [];
      const consumer = await eventually(() => site.broker.consume(queue, (message) => messages.push(message)));
      await eventually(() => messages.length >= count);
      await consumer.close();
      return messages;
    },

    bodies: async (queue, count) => (await site.take(queue, count)).map(({ body }) => body),

    /** Starts fixtures/worker.js, and resolves once it consumes. */
    async worker(queue, options = {}, events = []) {
      const child = fork(new URL("./fixtures/worker.js", import.meta.url), [JSON.stringify({ queue, options })], {
        env: { ...process.env, WARREN_URL: site.redis.url },
        execArgv: [],
      });
      killWithParent(child);
      cleanups.push(() => endProcess(child));
      const exited = once(child, "exit");
      child.on("message", (event) => event !== "ready" && events.push(event));
      await once(child, "message");
      return { child, events, exited };
    },
  };
  beforeAll(async () => {
    site.redis = await start();
    site.broker = await site.connect();
  });
  afterAll(async () => {
    await Promise.all(cleanups.map((cleanup) => cleanup()));
    await site.redis?.stop();
  });
  return site;
}
