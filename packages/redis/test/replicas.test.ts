import { eventually, startCluster, startRedis } from "@warrenmq/testkit";
import { describe, expect, test } from "vitest";
import { AwaitedReplicas, replicaTimeoutsOf } from "../dist/awaited-replicas.js";
import { alarmTypes, connect, temporary, write } from "./fixtures.js";

const replicated = { strict: false, replicated: true, minReplicas: undefined };

async function startReplica(primary, config = {}) {
  const replicaof = `${primary.host} ${primary.port}`;
  return (await temporary(startRedis({ config: { replicaof, ...config } }))).nodes[0];
}

test("a replica that is loading its snapshot is not waited for", async () => {
  const { url, nodes } = await temporary(startRedis());
  const [primary] = nodes;
  await primary.command("EVAL", "for i = 1, 600 do redis.call('SET', i, i) end", 0);
  await startReplica(primary, { "key-load-delay": 100_000 });
  await eventually(async () => (await primary.info("replication")).slave0?.includes("state=online"));
  const client = await connect(url);
  await write(client, "key", "a", { timeoutMs: 4000 });
  expect((await client.describeNodes())[0].replicas).toMatchObject([{ state: "loading", inSync: false }]);
});

test("a replica that catches up does not stand in for one that has left to be promoted", async () => {
  const { url, nodes } = await temporary(startRedis());
  const [primary] = nodes;
  const [promoted, late] = await Promise.all([startReplica(primary), startReplica(primary)]);
  const lagOf = async ({ port }) =>
    Number(
      new RegExp(`port=${port},state=online.*?lag=(\\d+)`).exec(await primary.command("INFO", "replication"))?.[1],
    );
  await eventually(async () => (await lagOf(promoted)) >= 0 && (await lagOf(late)) >= 0);
  await primary.command("EVAL", "return redis.call('SET', 'other', '')", 0);
  await eventually(async () => (await primary.command("WAIT", 2, 100)) === 2);
  late.pause();
  await eventually(async () => (await lagOf(late)) >= 5);
  const client = await connect(url);
  await write(client, "key", "a");

  await promoted.command("REPLICAOF", "NO", "ONE");
  const held = write(client, "key", "held", { timeoutMs: 1000 });
  await eventually(() => primary.command("HEXISTS", "key", "held"));
  late.resume();
  await expect(held).rejects.toThrow("replicas");
  expect(await late.command("HEXISTS", "key", "held")).toBe(1);
});

describe("the replicated level", () => {
  const managed = { appendonly: "no", "rename-command": 'CONFIG ""' };

  test("accepts a Redis that hides its settings, and confirms only what a replica holds", async () => {
    const { url, nodes } = await temporary(startRedis({ config: managed }));
    const client = await connect(url);
    await expect(client.checkDurability()).rejects.toThrow("mqctl set_durability replicated");
    client.durability = replicated;
    await client.checkDurability();
    await expect(write(client, "key", "a", { timeoutMs: 400 })).rejects.toThrow("replicas");
    await eventually(() => expect(alarmTypes(client)).toEqual(["replicas"]));
    const replica = await startReplica(nodes[0]);
    await write(client, "key", "b");
    expect(await replica.command("HEXISTS", "key", "b")).toBe(1);
  });

  test.each([
    [{ ...managed, maxmemory: "1gb", "maxmemory-policy": "volatile-lru" }, "maxmemory-policy is volatile-lru"],
    [{ "rename-command": 'WAIT ""' }, "refuses WAIT"],
  ])("refuses %j", async (config, reason) => {
    const client = await connect((await temporary(startRedis({ config }))).url);
    client.durability = replicated;
    await expect(client.checkDurability()).rejects.toThrow(reason);
    await expect(write(client, "key", "a")).rejects.toMatchObject({ code: "unsafe_redis" });
  });
});

test("a Redis that refuses WAIT is accepted only while it has no replica", async () => {
  const { url, nodes } = await temporary(startRedis({ config: { "rename-command": 'WAIT ""' } }));
  const client = await connect(url);
  await write(client, "key", "a");
  await startReplica(nodes[0]);
  await eventually(() => expect(write(client, "key", "b")).rejects.toThrow("refuses WAIT"));
  await expect((await connect(url)).checkDurability()).rejects.toThrow("refuses WAIT");
});

test("a Cluster's primary confirms nothing while its absent replica can be promoted", { timeout: 60_000 }, async () => {
  const config = { "cluster-node-timeout": 1000, "cluster-replica-validity-factor": 0 };
  const cluster = await temporary(startCluster({ replicas: 1, config }));
  const primary = await cluster.primaryOf("b");
  const replica = cluster.nodes[cluster.nodes.indexOf(primary) + 3];
  const id = await replica.command("CLUSTER", "MYID");
  await replica.kill();
  await eventually(async () => /slave,fail /.test(await primary.command("CLUSTER", "NODES")));

  // This process has never seen the replica.
  const client = await connect(cluster.url);
  const held = write(client, "b", "held");
  await eventually(() => expect(client.alarms()).toMatchObject([{ message: expect.stringContaining("FORGET") }]));
  expect((await client.describeNodes()).filter((node) => node.hasPromotableStaleReplica)).toHaveLength(1);
  await replica.restart();
  await held;
  await eventually(async () => (await client.describeNodes()).every(({ replicas }) => replicas[0].inSync));

  await replica.kill();
  await expect(write(client, "b", "again", { timeoutMs: 300 })).rejects.toThrow("replicas");
  for (const node of cluster.nodes) if (node.running) await node.command("CLUSTER", "FORGET", id);
  await write(client, "b", "alone");
  expect(client.alarms()).toEqual([]);
});

describe("the replicas to wait for", () => {
  const timeouts = replicaTimeoutsOf({}, true);
  const SYNCED = "state=online,offset=9,lag=0";
  const SYNCING = "state=send_bulk,offset=0,lag=0";

  /** Gives what is awaited after each reading: its time and how long the bus has been silent, in seconds. */
  function follow(known, ...readings) {
    const awaited = new AwaitedReplicas();
    return readings.map(([at, silent, ...replicas]) => {
      const info = Object.fromEntries(replicas.map((text, index) => [`slave${index}`, `ip=a,port=${index},${text}`]));
      awaited.update(info, { ...known, settledAt: Infinity, heardAt: (at - silent) * 1000 }, timeouts, at * 1000);
      return awaited.isStaleOnePromotable ? "held" : awaited.count;
    });
  }
  const one = { live: 0, candidates: 1, syncs: 1, restartedMsAgo: Infinity };

  test("include one that has left, for the 175 s in which Redis's defaults would promote it", () => {
    expect(follow(one, [0, 0, SYNCED], [1, 1], [175, 175], [177, 177])).toEqual([1, "held", "held", 0]);
  });

  test("include one that left unseen for 60 s more, since it may have taken that long to notice", () => {
    expect(follow(one, [0, 234], [2, 236])).toEqual(["held", 0]);
  });

  test("include one that is synced again, but not one that is synced for the first time", () => {
    expect(follow(one, [0, 0, SYNCED], [30, 0, SYNCING])).toEqual([1, "held"]);
    expect(follow(one, [0, 0, SYNCING])).toEqual([0]);
  });

  test("include one that was in sync before this process looked, or before its primary restarted", () => {
    expect(follow({ ...one, syncs: 2 }, [0, 0, SYNCING])).toEqual(["held"]);
    expect(follow({ ...one, restartedMsAgo: 9000 }, [0, 0, SYNCING])).toEqual(["held"]);
  });

  test("leave out an absent one after a pause, if another is in sync", () => {
    expect(follow({ live: 0, candidates: 2 }, [0, 0, SYNCED, SYNCED], [1, 0, SYNCED], [18, 0, SYNCED])).toEqual([
      2, 2, 1,
    ]);
  });

  test("include one that left after the first reading of a primary that had replicated nothing", () => {
    const awaited = new AwaitedReplicas();
    const replica = (port, offset) => `ip=a,port=${port},state=online,offset=${offset},lag=0`;
    const known = { live: 0, candidates: 0, heardAt: 0 };
    awaited.update({ master_repl_offset: "0", slave0: replica(1, 0), slave1: replica(2, 0) }, known, timeouts, 0);
    awaited.update({ master_repl_offset: "9", slave0: replica(1, 9) }, known, timeouts, 100);
    expect(awaited.count).toBe(2);
  });

  test("include one that seems to be loading until its first acknowledgement is overdue, or it has left", () => {
    const none = { live: 0, candidates: 0 };
    const LOADING = "state=online,offset=0,lag=0";
    expect(follow(none, [0, 0, LOADING], [1, 0, LOADING], [2, 0, LOADING])).toEqual([1, 1, 0]);
    expect(follow(none, [0, 0, LOADING], [2, 0])).toEqual([1, 1]);
  });

  test("include one that left just before this process looked, as for a forced failover", () => {
    expect(follow({ live: 2, candidates: 0 }, [0, 0, SYNCED], [18, 0, SYNCED])).toEqual([2, 1]);
  });
});
