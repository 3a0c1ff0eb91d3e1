import { once } from "node:events";
import { createServer } from "node:net";
import { Worker } from "node:worker_threads";
import { type Deployment, eventually, freePort, type RedisNode, startProxy, startRedis } from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { RedisClient } from "../dist/client.js";
import { isAboveWatermark, memoryOf } from "../dist/memory.js";
import { defineScripts } from "../dist/script.js";
import { whyUnsupported } from "../dist/unsupported.js";
import { alarmTypes, connect, hear, temporary, write } from "./fixtures.js";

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
    await expect(RedisClient.connect(`redis://127.0.0.1:${await freePort()}`)).rejects.toMatchObject(
      failure("unavailable", "ECONNREFUSED"),
    );
    await expect(RedisClient.connect(`${redis.url}/99`)).rejects.toMatchObject(failure("unavailable", "DB index"));
    const proxy = await temporary(startProxy(node));
    proxy.hold();
    await expect(RedisClient.connect(`redis://${proxy.address}`, { timeoutMs: 100 })).rejects.toMatchObject(
      failure("unavailable", "did not answer"),
    );
    const replica = await temporary(startRedis({ config: { replicaof: `127.0.0.1 ${await freePort()}` } }));
    await expect(RedisClient.connect(replica.url)).rejects.toMatchObject(failure("unavailable", "is a replica"));
  });

  test("logs in with a password or an ACL user over TLS, and trusts only the named authority", async () => {
    const user = { name: "app", password: "p@ss/word" };
    const secured = await temporary(startRedis({ tls: true, password: "root", user }));
    const at = secured.url.slice(secured.url.lastIndexOf("@") + 1);
    for (const url of [secured.url, `rediss://:root@${at}`]) await write(await connect(url), "key", url);
    expect(await secured.nodes[0].command("HLEN", "key")).toBe(2);

    const refusal = (url) => RedisClient.connect(url).catch((error) => error);
    expect(await refusal(`rediss://${at}`)).toMatchObject(failure("unavailable", "needs a login"));
    const wrong = await refusal(`rediss://app:hunter2@${at}`);
    expect(wrong).toMatchObject(failure("unavailable", "refused the login"));
    expect(wrong.message).not.toContain("hunter2");
    expect(await refusal(secured.url.split("?")[0])).toMatchObject(failure("unavailable", "self-signed"));
  });

  test.each([
    ["AMQP\0\0\x09\x01", "is an AMQP port"],
    ["HTTP/1.1 400 Bad Request\r\n\r\n", "is an HTTP port"],
    ["SSH-2.0-OpenSSH\r\n", "does not speak Redis's protocol"],
    ["$99999999999999\r\n", "does not speak Redis's protocol"],
    ["-ERR unknown command `HELLO`, with args beginning with: `hunter2`\r\n", "needs 7.0"],
  ])("names a server that answers %j", async (answer, reason) => {
    await using server = createServer((socket) =>
      socket.on("error", () => {}).once("data", () => socket.write(answer)),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const error = await RedisClient.connect(`redis://:hunter2@127.0.0.1:${server.address().port}`).catch((e) => e);
    expect(error).toMatchObject(failure("unavailable", reason));
    expect(error.message).not.toContain("hunter2");
  });

  test("names the servers that Warren cannot use", () => {
    const current = { redis_version: "7.4.0" };
    expect(whyUnsupported({ ...current, dragonfly_version: "df-v1.40.1" }, "cache:6379")).toContain("Dragonfly");
    expect(whyUnsupported(current, "a.serverless.use1.cache.amazonaws.com:6379")).toContain("ElastiCache Serverless");
    expect(whyUnsupported({ redis_version: "6.2.0" }, "cache:6379")).toContain("needs 7.0");
    expect(whyUnsupported(current, "clustercfg.a.b.use1.cache.amazonaws.com:6379")).toBeUndefined();
  });

  test("keeps to the database in the URL", async () => {
    await write(await connect(`${redis.url}/2`), "elsewhere", "a");
    expect((await node.info("keyspace")).db2).toContain("keys=1");
  });

  test("works in a worker thread, which ends once the client is closed", async () => {
    const source = `
      const { workerData } = require("node:worker_threads");
      import(workerData.module).then(async ({ RedisClient }) => {
        const client = await RedisClient.connect(workerData.url);
        await client.listen("thread", { onMessage() {} }).ready;
        await client.run("thread", { durable: true }, (link) => link.command("SET", ["thread", "ran"]));
        await client.close();
      });`;
    const module = new URL("../dist/client.js", import.meta.url).href;
    expect(await once(new Worker(source, { eval: true, workerData: { module, url: redis.url } }), "exit")).toEqual([0]);
    expect(await node.command("GET", "thread")).toBe("ran");
  });
});

describe("calls", () => {
  test("reload a flushed script and keep bytes intact", async () => {
    const client = await connect(redis.url);
    const { echo } = defineScripts("", { echo: { flags: [], body: "return ARGV" } });
    const call = () => client.run("key", {}, (link) => link.evaluate(echo, [], [Buffer.of(0, 255), "é", 7]));
    await call();
    await node.command("FUNCTION", "FLUSH");
    expect(await call()).toEqual([Buffer.of(0, 255), Buffer.from("é"), Buffer.from("7")]);
  });

  test("pass other errors on without a retry", async () => {
    const client = await connect(redis.url);
    let retries = 0;
    const call = client.run("key", { onRetry: () => retries++ }, (link) => link.command("INCRBY", ["key", "x"]));
    await expect(call).rejects.toThrow("not an integer");
    expect(retries).toBe(0);
  });

  test("are repeated on a new link when the reply is lost", async () => {
    const proxy = await temporary(startProxy(node));
    const client = await connect(`redis://${proxy.address}`);
    const tokens = new Set();
    let retries = 0;
    void proxy.cutBeforeReply("INCR");
    const count = await client.run("cut", { onRetry: () => retries++ }, (link) => {
      tokens.add(link.token);
      return link.command("INCR", ["cut"]);
    });
    expect([count, tokens.size, retries]).toEqual([2, 2, 1]);
  });

  test("and listeners leave half-open links", async () => {
    const proxy = await temporary(startProxy(node));
    const client = await connect(`redis://${proxy.address}`);
    const { events, handle } = hear(client, "half-open");
    await handle.ready;
    const before = await write(client, "half-open", "a");
    proxy.halfOpen();
    expect((await write(client, "half-open", "b")).token).not.toBe(before.token);
    await eventually(() => expect(events).toEqual(["listening", "lost", "listening"]));
  });

  test("get through to a Redis that takes longer than the watchdog's patience", async () => {
    const slow = await temporary(startRedis());
    const client = await connect(slow.url);
    // A blocked pop is as silent as a slow disk.
    expect(await client.run("key", {}, (link) => link.command("BLPOP", ["nothing", 2.6]))).toBeNull();
  });

  test("survive a stall of our own event loop", async () => {
    const client = await connect(redis.url);
    const before = await write(client, "stall", "a");
    const pending = write(client, "stall", "b");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
    expect((await pending).token).toBe(before.token);
  });

  test("end at the deadline, telling whether they may have run, and go on after a restart", async () => {
    const own = await temporary(startRedis());
    const client = await connect(own.url);
    const before = await write(client, "key", "a");
    own.nodes[0].pause();
    await expect(write(client, "key", "b", { timeoutMs: 100 })).rejects.toMatchObject(failure("outcome_unknown"));
    await own.nodes[0].kill();
    await eventually(() => expect(alarmTypes(client)).toEqual(["unreachable"]));
    await expect(write(client, "key", "c", { timeoutMs: 100 })).rejects.toMatchObject(failure("unavailable", "ECONN"));
    const waiting = write(client, "key", "d");
    await own.nodes[0].restart();
    expect((await waiting).runId).not.toBe(before.runId);
    expect(await own.nodes[0].command("HKEYS", "key")).toEqual(["a", "d"]);
    await eventually(() => expect(client.alarms()).toEqual([]));
  });

  test("reject when the client is closed", async () => {
    const client = await connect(redis.url);
    const pending = client.run("key", { timeoutMs: Infinity }, (link) => link.command("BLPOP", ["nothing", 0]));
    await client.close();
    await expect(pending).rejects.toMatchObject(failure("closed"));
    await expect(write(client, "key", "a")).rejects.toMatchObject(failure("closed"));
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
    const client = await connect(unsafe.url);
    await expect(client.checkDurability()).rejects.toMatchObject(failure("unsafe_redis", reason));
    await expect(write(client, "key", "refused")).rejects.toThrow("mqctl set_durability relaxed");
    expect((await client.describeNodes())[0].unsafeReasons).toEqual([expect.stringContaining(reason)]);
    await write(client, "key", "unchecked", { unchecked: true });
    client.durability = { strict: false, minReplicas: undefined };
    await client.checkDurability();
    await write(client, "key", "relaxed");
    expect(await unsafe.nodes[0].command("HKEYS", "key")).toEqual(["unchecked", "relaxed"]);
  });

  test("notices a setting that changes while in use, and its repair", async () => {
    const client = await connect(redis.url);
    await write(client, "drift", "a");
    await configure("appendfsync", "no");
    await eventually(() => expect(write(client, "drift", "b")).rejects.toMatchObject(failure("unsafe_redis")));
    expect(alarmTypes(client)).toEqual(["durability"]);
    await node.command("CONFIG", "SET", "appendfsync", "always");
    await write(client, "drift", "c");
    expect(client.alarms()).toEqual([]);
  });
});

describe("memory", () => {
  test("blocks at the watermark, before Redis refuses, and clears by itself", async () => {
    await configure("maxmemory", "20mb");
    const client = await connect(redis.url);
    const seen = [];
    client.onAlarms((alarms) => seen.push(alarms.map((alarm) => alarm.type)));
    const value = Buffer.alloc(100_000);
    for (let field = 0; await client.hasRoom("full", value.length); field++)
      await write(client, "full", field, {}, value);
    const [{ usedMemoryBytes, maxMemoryBytes }] = await client.describeNodes();
    expect(usedMemoryBytes / maxMemoryBytes).toBeCloseTo(0.8, 1);
    await node.command("DEL", "full");
    await eventually(() => expect(seen).toEqual([["memory"], []]));
    expect(await client.hasRoom("full", 1)).toBe(true);
  });

  test("has a watermark without maxmemory, from the machine's memory", async () => {
    const [{ maxMemoryBytes, watermarkBytes }] = await (await connect(redis.url)).describeNodes();
    expect(maxMemoryBytes).toBe(0);
    expect(watermarkBytes / Number((await node.info("memory")).total_system_memory)).toBeCloseTo(0.6);
    const isFullAt = (used_memory) => isAboveWatermark(memoryOf({ used_memory, total_system_memory: "1000" }));
    expect(["599", "601"].map(isFullAt)).toEqual([false, true]);
  });

  test("reports a transaction that is refused only at its end as blocked", async () => {
    const client = await connect(redis.url);
    const transaction = client.run("late", { durable: true }, async (link) => {
      await Promise.all([link.command("MULTI", []), link.command("SET", ["late", "a"])]);
      await configure("maxmemory", "1");
      return link.command("EXEC", []);
    });
    await expect(transaction).rejects.toMatchObject(failure("blocked", "raise maxmemory"));
  });

  test("reports a refused write as blocked, and listens once Redis allows it", async () => {
    const client = await connect(redis.url);
    await configure("maxmemory", "1");
    await expect(write(client, "oom", "a")).rejects.toMatchObject(failure("blocked", "raise maxmemory"));
    expect(await client.hasRoom("oom", 1)).toBe(false);
    const { handle } = hear(client, "oom");
    await handle.ready;
    await node.command("CONFIG", "SET", "maxmemory", 0);
    await eventually(() => handle.listening && client.alarms().length === 0);
  });
});

describe("listening", () => {
  test("shares a channel until the last listener stops", async () => {
    const client = await connect(redis.url);
    const first = hear(client, "shared");
    await first.handle.ready;
    const second = hear(client, "shared");
    await second.handle.ready;
    first.handle.stop();
    await node.command("SPUBLISH", "shared", "hello");
    await eventually(() => expect(second.events).toEqual(["listening", "hello"]));
    expect(first.events).toEqual(["listening"]);
    second.handle.stop();
    await eventually(async () => expect(await node.command("PUBSUB", "SHARDNUMSUB", "shared")).toEqual(["shared", 0]));
  });

  test("goes on after a listener throws", async () => {
    const client = await connect(redis.url);
    client.listen("thrown", { onMessage: () => JSON.parse("") });
    const { events, handle } = hear(client, "thrown");
    await handle.ready;
    await Promise.all(["a", "b"].map((message) => node.command("SPUBLISH", "thrown", message)));
    await eventually(() => expect(events).toEqual(["listening", "a", "b"]));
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
