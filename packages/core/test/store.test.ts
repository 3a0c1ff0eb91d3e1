import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { type Deployment, eventually, freePort, type RedisNode, startProxy, startRedis } from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { defineScript } from "../dist/redis/script.js";
import { Store } from "../dist/redis/store.js";
import { alarmTypes, connect, hear, temporary, write } from "./store-fixtures.js";

let redis: Deployment;
let node: RedisNode;
beforeAll(async () => {
  redis = await startRedis();
  [node] = redis.nodes;
});
afterAll(() => redis.stop());

async function configure(name, value) {
  const [, before] = await node.command("CONFIG", "GET", name);
  await node.command("CONFIG", "SET", name, value);
  onTestFinished(() => node.command("CONFIG", "SET", name, before));
}

const failure = (code, text = "") => ({ code, message: expect.stringContaining(text) });

describe("connecting", () => {
  test("says why it cannot", async () => {
    await expect(Store.connect(`redis://127.0.0.1:${await freePort()}`)).rejects.toMatchObject(
      failure("unavailable", "ECONNREFUSED"),
    );
    await expect(Store.connect(`${redis.url}/99`)).rejects.toMatchObject(failure("unavailable", "DB index"));
    const proxy = await temporary(startProxy(node));
    proxy.hold();
    await expect(Store.connect(`redis://${proxy.address}`, { timeoutMs: 100 })).rejects.toMatchObject(
      failure("unavailable", "did not answer"),
    );
    const replica = await temporary(startRedis({ config: { replicaof: `127.0.0.1 ${await freePort()}` } }));
    await expect(Store.connect(replica.url)).rejects.toMatchObject(failure("unavailable", "is a replica"));
  });

  test("logs in with a password or an ACL user over TLS, and trusts only the named authority", async () => {
    const user = { name: "app", password: "p@ss/word" };
    const secured = await temporary(startRedis({ tls: true, password: "root", user }));
    const at = secured.url.slice(secured.url.lastIndexOf("@") + 1);
    for (const url of [secured.url, `rediss://:root@${at}`]) await write(await connect(url), "key", url);
    expect(await secured.nodes[0].command("HLEN", "key")).toBe(2);

    const refusal = (url) => Store.connect(url).catch((error) => error);
    expect(await refusal(`rediss://${at}`)).toMatchObject(failure("unavailable", "needs a login"));
    const wrong = await refusal(`rediss://app:hunter2@${at}`);
    expect(wrong).toMatchObject(failure("unavailable", "refused the login"));
    expect(wrong.message).not.toContain("hunter2");
    expect(await refusal(secured.url.split("?")[0])).toMatchObject(failure("unavailable", "self-signed"));
  });

  test("keeps to the database in the URL", async () => {
    await write(await connect(`${redis.url}/2`), "elsewhere", "a");
    expect((await node.info("keyspace")).db2).toContain("keys=1");
  });

  test("works in a worker thread, which ends once the store is closed", async () => {
    const source = `
      const { workerData } = require("node:worker_threads");
      import(workerData.module).then(async ({ Store }) => {
        const store = await Store.connect(workerData.url);
        await store.listen("thread", { onMessage() {} }).ready;
        await store.run("thread", { durable: true }, (link) => link.command("SET", ["thread", "ran"]));
        await store.close();
      });`;
    const module = new URL("../dist/redis/store.js", import.meta.url).href;
    expect(await once(new Worker(source, { eval: true, workerData: { module, url: redis.url } }), "exit")).toEqual([0]);
    expect(await node.command("GET", "thread")).toBe("ran");
  });
});

describe("calls", () => {
  test("reload a flushed script and keep bytes intact", async () => {
    const store = await connect(redis.url);
    const echo = defineScript("echo", "return ARGV");
    const call = () => store.run("key", {}, (link) => link.evaluate(echo, [], [Buffer.of(0, 255), "é", 7]));
    await call();
    await node.command("SCRIPT", "FLUSH");
    expect(await call()).toEqual([Buffer.of(0, 255), Buffer.from("é"), Buffer.from("7")]);
  });

  test("pass other errors on without a retry", async () => {
    const store = await connect(redis.url);
    let retries = 0;
    const call = store.run("key", { onRetry: () => retries++ }, (link) => link.command("INCRBY", ["key", "x"]));
    await expect(call).rejects.toThrow("not an integer");
    expect(retries).toBe(0);
  });

  test("are repeated on a new link when the reply is lost", async () => {
    const proxy = await temporary(startProxy(node));
    const store = await connect(`redis://${proxy.address}`);
    const tokens = new Set();
    let retries = 0;
    void proxy.cutBeforeReply("INCR");
    const count = await store.run("cut", { onRetry: () => retries++ }, (link) => {
      tokens.add(link.token);
      return link.command("INCR", ["cut"]);
    });
    expect([count, tokens.size, retries]).toEqual([2, 2, 1]);
  });

  test("and listeners leave half-open links", async () => {
    const proxy = await temporary(startProxy(node));
    const store = await connect(`redis://${proxy.address}`);
    const { events, handle } = hear(store, "half-open");
    await handle.ready;
    const before = await write(store, "half-open", "a");
    proxy.halfOpen();
    expect((await write(store, "half-open", "b")).token).not.toBe(before.token);
    await eventually(() => expect(events).toEqual(["listening", "lost", "listening"]));
  });

  test("get through to a Redis that takes longer than the watchdog's patience", async () => {
    const slow = await temporary(startRedis());
    const store = await connect(slow.url);
    // A blocked pop is as silent as a slow disk.
    expect(await store.run("key", {}, (link) => link.command("BLPOP", ["nothing", 2.6]))).toBeNull();
  });

  test("survive a stall of our own event loop", async () => {
    const store = await connect(redis.url);
    const before = await write(store, "stall", "a");
    const pending = write(store, "stall", "b");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
    expect((await pending).token).toBe(before.token);
  });

  test("end at the deadline, telling whether they may have run, and go on after a restart", async () => {
    const own = await temporary(startRedis());
    const store = await connect(own.url);
    const before = await write(store, "key", "a");
    own.nodes[0].pause();
    await expect(write(store, "key", "b", { timeoutMs: 100 })).rejects.toMatchObject(failure("outcome_unknown"));
    await own.nodes[0].kill();
    await eventually(() => expect(alarmTypes(store)).toEqual(["unreachable"]));
    await expect(write(store, "key", "c", { timeoutMs: 100 })).rejects.toMatchObject(failure("unavailable", "ECONN"));
    const waiting = write(store, "key", "d");
    await own.nodes[0].restart();
    expect((await waiting).runId).not.toBe(before.runId);
    expect(await own.nodes[0].command("HKEYS", "key")).toEqual(["a", "d"]);
    await eventually(() => expect(store.alarms()).toEqual([]));
  });

  test("reject when the store is closed", async () => {
    const store = await connect(redis.url);
    const pending = store.run("key", { timeoutMs: Infinity }, (link) => link.command("BLPOP", ["nothing", 0]));
    await store.close();
    await expect(pending).rejects.toMatchObject(failure("closed"));
    await expect(write(store, "key", "a")).rejects.toMatchObject(failure("closed"));
    await eventually(async () => expect(await node.command("CLIENT", "LIST")).not.toContain("name=warren"));
  });
});

describe("durability", () => {
  test.each([
    [{ appendonly: "no" }, "appendonly is no"],
    [{ appendfsync: "everysec" }, "appendfsync is everysec"],
    [{ "no-appendfsync-on-rewrite": "yes" }, "no-appendfsync-on-rewrite is yes"],
    [{ maxmemory: "1gb", "maxmemory-policy": "allkeys-lru" }, "maxmemory-policy is allkeys-lru"],
    [{ "rename-command": 'CONFIG ""' }, "cannot be checked"],
  ])("refuses %j until relaxed", async (config, reason) => {
    const unsafe = await temporary(startRedis({ config }));
    const store = await connect(unsafe.url);
    await expect(store.checkDurability()).rejects.toMatchObject(failure("unsafe_redis", reason));
    await expect(write(store, "key", "refused")).rejects.toThrow("mqctl set_durability relaxed");
    expect((await store.describeNodes())[0].unsafeReasons).toEqual([expect.stringContaining(reason)]);
    await write(store, "key", "unchecked", { unchecked: true });
    store.durability = { strict: false, minReplicas: undefined };
    await store.checkDurability();
    await write(store, "key", "relaxed");
    expect(await unsafe.nodes[0].command("HKEYS", "key")).toEqual(["unchecked", "relaxed"]);
  });

  test("notices a setting that changes while in use, and its repair", async () => {
    const store = await connect(redis.url);
    await write(store, "drift", "a");
    await configure("appendfsync", "no");
    await eventually(() => expect(write(store, "drift", "b")).rejects.toMatchObject(failure("unsafe_redis")));
    expect(alarmTypes(store)).toEqual(["durability"]);
    await node.command("CONFIG", "SET", "appendfsync", "always");
    await write(store, "drift", "c");
    expect(store.alarms()).toEqual([]);
  });
});

describe("memory", () => {
  test("blocks at the watermark, before Redis refuses, and clears by itself", async () => {
    await configure("maxmemory", "20mb");
    const store = await connect(redis.url);
    const seen = [];
    store.onAlarms((alarms) => seen.push(alarms.map((alarm) => alarm.type)));
    const value = Buffer.alloc(100_000);
    for (let field = 0; await store.hasRoom("full", value.length); field++)
      await write(store, "full", field, {}, value);
    const [{ usedMemoryBytes, maxMemoryBytes }] = await store.describeNodes();
    expect(usedMemoryBytes / maxMemoryBytes).toBeCloseTo(0.8, 1);
    await node.command("DEL", "full");
    await eventually(() => expect(seen).toEqual([["memory"], []]));
    expect(await store.hasRoom("full", 1)).toBe(true);
  });

  test("reports a transaction that is refused only at its end as blocked", async () => {
    const store = await connect(redis.url);
    const transaction = store.run("late", { durable: true }, async (link) => {
      await Promise.all([link.command("MULTI", []), link.command("SET", ["late", "a"])]);
      await configure("maxmemory", "1");
      return link.command("EXEC", []);
    });
    await expect(transaction).rejects.toMatchObject(failure("blocked", "raise maxmemory"));
  });

  test("reports a refused write as blocked, and listens once Redis allows it", async () => {
    const store = await connect(redis.url);
    await configure("maxmemory", "1");
    await expect(write(store, "oom", "a")).rejects.toMatchObject(failure("blocked", "raise maxmemory"));
    expect(await store.hasRoom("oom", 1)).toBe(false);
    const { handle } = hear(store, "oom");
    await handle.ready;
    await node.command("CONFIG", "SET", "maxmemory", 0);
    await eventually(() => handle.listening && store.alarms().length === 0);
  });
});

describe("listening", () => {
  test("shares a channel until the last listener stops", async () => {
    const store = await connect(redis.url);
    const first = hear(store, "shared");
    await first.handle.ready;
    const second = hear(store, "shared");
    await second.handle.ready;
    first.handle.stop();
    await node.command("SPUBLISH", "shared", "hello");
    await eventually(() => expect(second.events).toEqual(["listening", "hello"]));
    expect(first.events).toEqual(["listening"]);
    second.handle.stop();
    await eventually(async () => expect(await node.command("PUBSUB", "SHARDNUMSUB", "shared")).toEqual(["shared", 0]));
  });

  test("stays subscribed, as Redis sees it, while it replaces a silent connection", async () => {
    const { events, handle } = hear(await connect(redis.url), "present");
    await handle.ready;
    const subscribers = async () => (await node.command("PUBSUB", "SHARDNUMSUB", "present"))[1];
    // The count is asked first, so it is answered before the new connection has subscribed.
    await node.command("CLIENT", "PAUSE", 4000, "ALL");
    expect(await subscribers()).toBe(1);
    await eventually(() => expect(events).toEqual(["listening", "lost", "listening"]));
    await eventually(async () => expect(await subscribers()).toBe(1));
  });

  test("is ready when refused, and subscribes once allowed", async () => {
    await node.command("ACL", "SETUSER", "deaf", "on", ">pw", "~*", "+@all", "resetchannels");
    const { events, handle } = hear(await connect(`redis://deaf:pw@${node.address}`), "guarded");
    await handle.ready;
    expect(handle.listening).toBe(false);
    await node.command("ACL", "SETUSER", "deaf", "allchannels");
    await eventually(() => expect(events).toEqual(["listening"]));
  });
});
