import { setTimeout as sleep } from "node:timers/promises";
import { Broker } from "@warrenmq/core";
import { type Deployment, startRedis } from "@warrenmq/testkit";
import { tableFromPlain } from "@warrenmq/wire";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { keysOf, numberOf, openQueue, range } from "./support.js";

const maybe = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const rarely = (arbitrary) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
const moment = fc.integer({ min: 1, max: 15 });
const share = fc.record({ offset: fc.nat(60), count: fc.integer({ min: 1, max: 40 }) });
const which = fc.nat(1);
/** `fuse`: which of the Redis commands that the engine runs from here on is made to fail. */
const fuse = maybe(fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 120 })), 3);
const step = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), fuse, ...fields });

const burst = step("burst", {
  count: fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 8, max: 70 })),
  delay: rarely(moment),
  ttl: rarely(moment),
  isLarge: rarely(fc.constant(true)),
  priority: fc.nat(2),
});
const verdict = fc.constantFrom("ack", "ack", "requeue", "fail", "reject", "release", "postpone");
const steps = fc.oneof(
  { weight: 6, arbitrary: burst },
  { weight: 6, arbitrary: step("take", { which, count: fc.integer({ min: 1, max: 50 }) }) },
  { weight: 7, arbitrary: step("settle", { which, share, verdict }) },
  { weight: 1, arbitrary: step("close", { which }) },
  { weight: 2, arbitrary: step("remove", { share }) },
  { weight: 1, arbitrary: step("move", { count: fc.integer({ min: 1, max: 40 }) }) },
  { weight: 1, arbitrary: step("purge") },
  { weight: 2, arbitrary: step("wait", { ms: moment }) },
);
const settings = fc.record({
  "x-max-length": rarely(fc.integer({ min: 5, max: 60 })),
  "x-message-ttl": rarely(fc.integer({ min: 10, max: 60 })),
  "x-max-priority": rarely(fc.constant(2)),
  "x-ordered-by": rarely(fc.constant("key")),
  "x-retry-max-attempts": maybe(fc.integer({ min: 2, max: 3 })),
});

let redis: Deployment;
let broker: Broker;
beforeAll(async () => {
  redis = await startRedis();
  broker = await Broker.open(redis.url, { role: "server" });
  const [[, , , , , , , code]] = await redis.nodes[0].command("FUNCTION", "LIST", "WITHCODE");
  const failing = `local call = function(...)
    fuse = fuse - 1
    if fuse == 0 then error("injected") end
    return redis.call(...)
  end`;
  const arm = `redis.register_function("arm", function(_, args) local left = fuse fuse = args[1] + 0 return left end)`;
  expect(code).toContain("local call = redis.call");
  const patched = `${code.replace("\n", "\nlocal fuse = 0\n").replace("local call = redis.call", failing)}\n${arm}`;
  await redis.nodes[0].command("FUNCTION", "LOAD", "REPLACE", patched);
});
afterAll(async () => {
  await broker.close();
  await redis.stop();
});

/** Returns how many commands the last fuse had left. */
const arm = (commands) => redis.nodes[0].command("FCALL", "arm", 0, commands);
const pick = (list, { offset, count }) => list.slice(offset % Math.max(1, list.length)).slice(0, count);

/** Plays the steps, checking the queue after each, and then accounts for every message. Returns the failures made. */
async function play(options, plan, withFailures) {
  const { contents, queues } = broker.vhost();
  const dead = await openQueue(broker);
  const queue = await openQueue(broker, {
    ...options,
    "x-retry-initial-delay": options["x-retry-max-attempts"] && 5,
    "x-dead-letter-exchange": "",
    "x-dead-letter-routing-key": dead.name,
  });
  const connect = () => queue.consume({ prefetch: 0 });
  const consumers = [await connect(), await connect()];
  const [confirmed, acked, mayBeRemoved, known] = [[], [], new Set(), []];
  let [sent, removed, failures] = [0, 0, 0];
  const survey = async () => [...(await queue.peek({ delayed: true })), ...(await queue.peek())];

  const actions = {
    burst: ({ count, delay, ttl, isLarge, priority }) =>
      range(isLarge ? 1 : count).map(async () => {
        const number = sent++;
        const headers = tableFromPlain({ key: number % 3, "x-delay": delay });
        await queue.send(number, { priority, expiration: ttl?.toString(), headers }, isLarge ? 40_000 : 0);
        confirmed.push(number);
      }),
    async take({ which, count }) {
      const { subscription } = consumers[which];
      subscription.setPrefetch(subscription.unsettled + count);
      await subscription.flush().finally(() => subscription.setPrefetch(0));
    },
    settle({ which, share, verdict }) {
      const { subscription, received } = consumers[which];
      for (const delivery of pick(received, share).filter((each) => subscription.holds(each))) {
        received.splice(received.indexOf(delivery), 1);
        if (verdict === "ack") acked.push(numberOf(delivery));
        if (verdict === "ack") subscription.ack(delivery);
        else subscription.settle(delivery, { verdict, delayMs: 5, error: "failed" });
      }
      return subscription.flush();
    },
    close: ({ which }) => consumers[which].subscription.close(),
    // Among these are refs that have since fallen due, been delivered or been removed.
    remove: ({ share }) =>
      pick(known, share).map(async (message) => {
        mayBeRemoved.add(numberOf(message));
        await contents.remove(queue.name, message.ref).then(
          () => removed++,
          (error) => expect(error.code).toMatch(/not_found|precondition_failed/),
        );
      }),
    move: ({ count }) => contents.move(queue.name, dead.name, { limit: count }),
    async purge() {
      for (const number of range(sent)) mayBeRemoved.add(number);
      removed += await contents.purge(queue.name);
    },
    wait: ({ ms }) => sleep(ms),
  };

  for (const step of plan) {
    if (step.kind === "remove") known.push(...(await survey()));
    const isArmed = withFailures && step.fuse !== undefined;
    if (isArmed) await arm(step.fuse);
    const outcomes = await Promise.allSettled([actions[step.kind](step)].flat());
    if (isArmed && (await arm(0)) <= 0) failures++;
    else expect(outcomes.filter(({ reason }) => reason)).toEqual([]);
    if (step.kind === "close") consumers[step.which] = await connect();
    const { mismatch, failure, lastRepair } = await contents.check(queue.definition);
    expect({ mismatch, failure }).toEqual({});
    if (failures === 0) expect(lastRepair).toBeUndefined();
  }

  for (const { subscription } of consumers) await subscription.close();
  const drains = await Promise.all([queue, dead].map((each) => each.consume({ autoAck: true })));
  const isDrained = async () => {
    const handled = [...acked, ...drains.flatMap(({ numbers }) => numbers())];
    expect(confirmed.filter((number) => !handled.includes(number) && !mayBeRemoved.has(number))).toEqual([]);
    if (failures === 0) expect([new Set(handled).size, handled.length]).toEqual([sent - removed, sent - removed]);
    expect(await queue.statistics()).toMatchObject({ ready: 0, readyBytes: 0, unacked: 0, delayed: 0, retrying: 0 });
  };
  await expect.poll(isDrained, { interval: 5, timeout: 20_000 }).toBeUndefined();
  for (const { subscription } of drains) await subscription.close();
  for (const each of [queue, dead]) {
    expect((await contents.check(each.definition)).mismatch).toBeUndefined();
    await queues.delete(each.name);
  }
  expect(await keysOf(redis, queue.definition)).toEqual([]);
  return failures;
}

const numRuns = Number(process.env.WARREN_MODEL_RUNS ?? 12);
const seed = Number(process.env.WARREN_MODEL_SEED ?? 1);
const plan = fc.array(steps, { minLength: 12, maxLength: 25 });
const timeout = 10_000 * numRuns;

test("delays, retries, keys, TTLs, limits and stale refs neither lose nor double a message", { timeout }, async () => {
  const property = fc.property(settings, plan, async (...chosen) => void (await play(...chosen, false)));
  await fc.assert(property, { seed, numRuns, endOnFailure: true });
});

test("nothing confirmed is lost when any command inside a call fails", { timeout }, async () => {
  let failures = 0;
  const property = fc.property(settings, plan, async (...chosen) => {
    failures += await play(...chosen, true);
  });
  await fc.assert(property, { seed, numRuns, endOnFailure: true });
  expect(failures).toBeGreaterThan(numRuns);
});
