import { Broker } from "@warrenmq/core";
import { type Deployment, startRedis } from "@warrenmq/testkit";
import { tableFromPlain } from "@warrenmq/wire";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { attach, keysOf, openQueue, range } from "./support.js";

const soon = { interval: 5, timeout: 10_000 };

let redis: Deployment;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

const command = (...args) => redis.nodes[0].command(...args);
const hashOf = async ({ definition }) => (await keysOf(redis, definition)).find((key) => key.endsWith(definition.id));

async function open(role, url = redis.url) {
  const broker = await Broker.open(url, { role });
  onTestFinished(() => broker.close());
  return broker;
}

/** Runs `work`, and then puts the queue's hash back as it was: what half a logged call leaves behind. */
async function withoutSaving(queue, work) {
  const key = await hashOf(queue);
  await command("COPY", key, "saved", "REPLACE");
  await work();
  await command("RENAME", "saved", key);
}

test.each([undefined, "600000"])("cancelling a message that has fallen due changes nothing (TTL %s)", async (ttl) => {
  const broker = await open("tool");
  const queue = await openQueue(broker);
  await queue.send(0, { expiration: ttl, headers: tableFromPlain({ "x-delay": 200 }) });
  const [{ ref }] = await queue.peek({ delayed: true });
  const [, dueAt] = await command("ZRANGE", `${await hashOf(queue)}:delays`, 0, 0, "WITHSCORES");
  await expect.poll(Date.now, soon).toBeGreaterThan(Number(dueAt));
  for (const _ of range(2)) {
    await expect(broker.vhost().contents.remove(queue.name, ref)).rejects.toThrow("already due or gone");
  }
  expect(await queue.send(1)).toBe("stored");
  expect(await broker.vhost().contents.check(queue.definition)).toEqual({});
  await expect.poll((await queue.consume()).numbers, soon).toEqual([0, 1]);
});

test("a ref from a replaced primary names no other delayed message on its successor", async () => {
  const [old, promoted] = await Promise.all([startRedis(), startRedis()]);
  onTestFinished(() => Promise.all([old.stop(), promoted.stop()]));
  const before = await open("tool", old.url);
  const queue = await openQueue(before);
  await promoted.nodes[0].command("REPLICAOF", old.nodes[0].host, old.nodes[0].port);
  await expect.poll(() => promoted.nodes[0].info("replication"), soon).toMatchObject({ master_link_status: "up" });
  await promoted.nodes[0].command("REPLICAOF", "NO", "ONE");

  const later = { headers: tableFromPlain({ "x-delay": 600_000 }) };
  await queue.send(0, later);
  const [{ ref }] = await queue.peek({ delayed: true });
  const after = await open("tool", promoted.url);
  await attach(after, queue.definition).send(1, later);
  await expect(after.vhost().contents.remove(queue.name, ref)).rejects.toThrow("already due or gone");
});

test("messages that the counters miss are found by a server, which raises an alarm", async () => {
  const queue = await openQueue(await open("tool"));
  await queue.send(0);
  await withoutSaving(queue, () => queue.sendAll(range(5000, 1)));
  expect(await queue.statistics()).toMatchObject({ ready: 1 });
  const server = await open("server");
  await expect.poll(() => server.redis.alarms(), soon).toMatchObject([{ type: "queue", message: /was repaired/ }]);
  await expect.poll((await attach(server, queue.definition).consume()).numbers, soon).toEqual(range(5001));
});

test("a queue whose deliveries were not counted serves its next consumer", async () => {
  const broker = await open("worker");
  const queue = await openQueue(broker);
  for (const number of range(3)) await queue.send(number);
  await withoutSaving(queue, async () => {
    await command("XREADGROUP", "GROUP", "g", "gone", "STREAMS", `${await hashOf(queue)}:0`, ">");
  });
  const consumer = await queue.consume();
  await expect.poll(consumer.numbers, soon).toEqual(range(3));
  expect(consumer.received.map(({ redelivered }) => redelivered)).toEqual([true, true, true]);
});

test("a queue that is beyond repair fails alone, is named as such, and can be deleted", async () => {
  const broker = await open("tool");
  const { contents, queues } = broker.vhost();
  const [broken, sound] = [await openQueue(broker), await openQueue(broker)];
  await command("SET", `${await hashOf(broken)}:0`, "not a stream");
  const outcomes = await Promise.allSettled([broken.send(0), sound.send(0)]);
  expect(outcomes).toMatchObject([{ reason: { code: "outcome_unknown", message: /WRONGTYPE/ } }, { value: "stored" }]);
  for (const _ of range(2)) expect((await contents.check(broken.definition)).failure).toContain("WRONGTYPE");
  await queues.delete(broken.name);
  expect(await keysOf(redis, broken.definition)).toEqual([]);
});

test("a Redis that forbids functions is served by scripts", async () => {
  await command("ACL", "SETUSER", "plain", "on", ">secret", "~*", "&*", "+@all", "-fcall", "-function");
  const queue = await openQueue(await open("worker", redis.url.replace("//", "//plain:secret@")));
  await queue.sendAll(range(20));
  await expect.poll((await queue.consume()).numbers, soon).toEqual(range(20));
});
