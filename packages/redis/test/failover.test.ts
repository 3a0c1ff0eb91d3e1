import { type Cluster, eventually, startCluster, startSentinel } from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Link, RedisClient } from "../dist/client.js";
import { slotOf } from "../dist/slots.js";
import { alarmTypes, connect, hear, temporary, write } from "./fixtures.js";

const secured = { tls: true, password: "root", user: { name: "app", password: "secret" } };

/** Writes field after field. `stop` gives the fields that were confirmed. */
function keepWriting(client, key) {
  const confirmed = [];
  let link: Link;
  let running = true;
  const done = (async () => {
    while (running) {
      link = await write(client, key, confirmed.length);
      confirmed.push(String(confirmed.length));
    }
  })();
  return {
    link: () => link,
    async stop() {
      running = false;
      await done;
      return confirmed;
    },
  };
}

async function expectHeard(redis, channel, events) {
  await eventually(async () => (await (await redis.primaryOf(channel)).command("SPUBLISH", channel, "after")) > 0);
  await eventually(() => expect(events.slice(-3)).toEqual(["lost", "listening", "after"]));
}

async function expectFailover(redis, key, fault, mend = async () => {}) {
  const client = await connect(redis.url);
  const { events, handle } = hear(client, key);
  await handle.ready;
  const old = await redis.primaryOf(key);
  const writer = keepWriting(client, key);
  await eventually(() => writer.link()?.address === old.address);
  await fault(old);
  await eventually(() => writer.link().address !== old.address, { timeoutMs: 30_000 });
  const { address, promotion } = writer.link();
  expect(promotion).toMatch(/^[\da-f]{40}$/);
  await mend(old);
  const confirmed = await writer.stop();
  const successor = redis.nodes.find((node) => node.address === address);
  expect(new Set(await successor.command("HKEYS", key))).toEqual(new Set(confirmed));
  await expectHeard(redis, key, events);
  await eventually(() => expect(client.alarms()).toEqual([]));
}

describe("a Cluster with replicas, TLS and an ACL user", { timeout: 60_000 }, () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ replicas: 1, ...secured, config: { "cluster-node-timeout": 6000 } });
  });
  afterAll(() => cluster.stop());

  /** Only for tests that wait for a failure: on a busy machine, healthy nodes miss this timeout too. */
  const noticeFailuresQuickly = () =>
    Promise.all(cluster.nodes.map((node) => node.command("CONFIG", "SET", "cluster-node-timeout", 1000)));

  test("is found from any node, a replica too", async () => {
    const client = await connect(cluster.url.replace(cluster.nodes[0].address, cluster.nodes[4].address));
    expect(client.kind).toBe("cluster");
    for (const key of ["a", "b", "c", "{a}x", "{}é", "}{é}{a}", "{{a}}", "{}{a}", "a}", "{a"]) {
      expect(slotOf(key)).toBe(await cluster.slotOf(key));
      expect((await write(client, key, "field")).address).toBe((await cluster.primaryOf(key)).address);
    }
    const inSync = async () => (await client.describeNodes()).map((node) => node.replicas.map((each) => each.inSync));
    await eventually(async () => expect(await inSync()).toEqual([[true], [true], [true]]));
  });

  test("calls wait out a slot move, and only that slot's listener is disturbed", async () => {
    const client = await connect(cluster.url);
    const source = await cluster.primaryOf("a");
    const target = await cluster.primaryOf("b");
    const [moved, bystander] = [hear(client, "a"), hear(client, "d")];
    expect(await cluster.primaryOf("d")).toBe(source);
    await Promise.all([moved.handle.ready, bystander.handle.ready]);
    let retries = 0;
    let waiting: Promise<Link>;
    await cluster.moveSlot("a", target, async () => {
      waiting = write(client, "{a}absent", "field", { onRetry: () => retries++ });
      await eventually(() => retries > 2);
    });
    expect((await waiting).address).toBe(target.address);
    await cluster.settled();
    await expectHeard(cluster, "a", moved.events);
    expect(bystander.events).toEqual(["listening"]);
  });

  test("a listener is not disturbed by a node that has yet to hear of a slot move", async () => {
    const client = await connect(cluster.url);
    const { events, handle } = hear(client, "c");
    await handle.ready;
    const [owner, other] = [await cluster.primaryOf("c"), await cluster.primaryOf("b")];
    const range = (first, last, { host, port }) => ({ first, last, primary: { host, port } });
    client.slotMap.adopt({ ranges: [range(0, slotOf("c"), other), range(slotOf("c") + 1, 16_383, owner)] });
    await owner.command("SPUBLISH", "c", "after");
    await eventually(() => events.includes("after"));
    expect(events).toEqual(["listening", "after"]);
  });

  test("a frozen replica holds a confirm back only until it is out of sync and too stale to promote", async () => {
    await noticeFailuresQuickly();
    const client = await connect(cluster.url);
    const { address } = await write(client, "b", "before");
    const report = async () => (await client.describeNodes()).find((node) => node.address === address).replicas[0];
    const replicaAddress = (await report()).address;
    const replica = cluster.nodes.find((node) => node.address === replicaAddress);
    const primary = await cluster.primaryOf("b");
    await primary.command("CONFIG", "SET", "repl-timeout", 2, "cluster-replica-validity-factor", 1);
    await client.checkDurability();
    replica.pause();
    await expect(write(client, "b", "held", { timeoutMs: 300 })).rejects.toThrow("replicas");
    await write(client, "b", "alone");
    expect((await report())?.inSync).not.toBe(true);
    await primary.command("CONFIG", "SET", "repl-timeout", 60, "cluster-replica-validity-factor", 10);
    replica.resume();
    await cluster.settled();
  });

  test("a frozen primary is left for its successor, with every confirmed write", async () => {
    await noticeFailuresQuickly();
    await expectFailover(
      cluster,
      "frozen",
      (old) => old.pause(),
      (old) => {
        old.resume();
        return cluster.settled();
      },
    );
  });
});

describe("Sentinel", { timeout: 60_000 }, () => {
  test("follows the failover of a killed primary, with TLS and an ACL user", async () => {
    const redis = await temporary(startSentinel({ ...secured, downAfterMs: 500 }));
    await expectFailover(redis, "killed", (old) => old.kill());
  });

  test("confirms nothing on a primary that was replaced while it still runs", async () => {
    const redis = await temporary(startSentinel());
    await expectFailover(redis, "replaced", () => redis.sentinels[0].command("SENTINEL", "FAILOVER", redis.masterName));
  });

  test("nor does a process that first writes once the promoted replica has left", async () => {
    const redis = await temporary(startSentinel());
    const [primary, promoted] = redis.nodes;
    const client = await connect(redis.url);
    await promoted.command("REPLICAOF", "NO", "ONE");
    await eventually(async () => (await primary.info("replication")).connected_slaves === "1");
    await expect(write(client, "key", "held", { timeoutMs: 400 })).rejects.toThrow("replicas");
  });

  test("nor while a Sentinel that may be promoting a replica is frozen", async () => {
    const redis = await temporary(startSentinel());
    const client = await connect(redis.url);
    await write(client, "key", "before");
    for (const sentinel of redis.sentinels) sentinel.pause();
    await redis.nodes[1].command("REPLICAOF", "NO", "ONE");
    await expect(write(client, "key", "held", { timeoutMs: 6500 })).rejects.toThrow("replicas");
    await redis.nodes[1].kill();
    for (const sentinel of redis.sentinels) sentinel.resume();
    await write(client, "key", "after");
  });

  test("holds confirms and raises an alarm while there is no replica", async () => {
    const redis = await temporary(startSentinel({ replicas: 1 }));
    await redis.nodes[1].kill();
    const client = await connect(redis.url);
    let isConfirmed = false;
    const pending = write(client, "key", "held").then(() => {
      isConfirmed = true;
    });
    await eventually(() => expect(alarmTypes(client)).toEqual(["replicas"]));
    expect(isConfirmed).toBe(false);
    await redis.nodes[1].restart();
    await pending;
    expect(await redis.nodes[1].command("HKEYS", "key")).toEqual(["held"]);
    await eventually(() => expect(client.alarms()).toEqual([]));
  });

  test("names a wrong master, login or scheme", async () => {
    const redis = await temporary(startSentinel({ replicas: 0, password: "root" }));
    await expect(RedisClient.connect(redis.url.replace("/warren", "/other"))).rejects.toThrow(
      'no master named "other"',
    );
    await expect(RedisClient.connect(redis.url.split("?")[0])).rejects.toThrow("sentinelPassword");
    await expect(RedisClient.connect(`redis://:root@${redis.sentinels[0].address}`)).rejects.toThrow(
      "redis+sentinel://",
    );
  });
});
