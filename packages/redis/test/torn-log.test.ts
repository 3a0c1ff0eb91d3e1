import { readdir, readFile, rename, rm, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually, startCluster, startRedis } from "@warrenmq/testkit";
import { describe, expect, test } from "vitest";
import { connect, temporary, write } from "./fixtures.js";

const KEY = "warren:{a}";
/** May not call BGREWRITEAOF or CONFIG SET. */
const confined = { name: "warren", password: "pw", rules: "~warren:* &warren:* +@all -@dangerous +info +config|get" };
const smallLog = { "auto-aof-rewrite-min-size": "3mb" };
const PAIR = "redis.call('HINCRBY', KEYS[1], 'first', 1) redis.call('HINCRBY', KEYS[1], 'second', 1)";

const addPair = (client, durable = true) =>
  client.run(KEY, { durable }, (link) => link.command("EVAL", [PAIR, 1, KEY]));
const pairs = async (node) => (await node.command("HMGET", KEY, "first", "second")).map(Number);
const rewritten = (node) =>
  eventually(async () => expect(await node.info("persistence")).toMatchObject({ aof_rewrite_in_progress: "0" }));

/** Kills the node, and ends its log inside the second write of its last pair. */
async function tear(node) {
  const directory = join((await node.command("CONFIG", "GET", "dir"))[1], "appendonlydir");
  await node.kill();
  const [name] = (await readdir(directory)).filter((file) => file.endsWith("incr.aof"));
  const cut = (await readFile(join(directory, name))).lastIndexOf("second");
  expect(cut).toBeGreaterThan(0);
  await truncate(join(directory, name), cut);
}

/** Leaves one whole pair, and half of another in the log. */
async function startTorn(options = {}) {
  const redis = await temporary(startRedis(options));
  const [node] = redis.nodes;
  for (let count = 0; count < 2; count++) await node.command("EVAL", PAIR, 1, KEY);
  await tear(node);
  await node.restart();
  return { node, url: redis.url };
}

describe.each([
  ["may rewrite the log", {}],
  ["can only pad the log", { user: confined, config: smallLog }],
])("after a torn log, a login that %s", (_, options) => {
  test("keeps scripts whole through later restarts, when many processes connect at once", async () => {
    const { node, url } = await startTorn(options);
    const clients = await Promise.all(Array.from({ length: 8 }, () => connect(url)));
    await Promise.all(clients.map((client, index) => addPair(client, index % 2 === 0)));
    for (let expected = 9; expected < 12; expected++) {
      await rewritten(node);
      await node.restart();
      expect(await pairs(node)).toEqual([expected, expected]);
      await addPair(clients[0]);
    }
    expect(await node.command("KEYS", "*")).toEqual([KEY]);
  });

  test("keeps them whole through a crash during the rewrite", async () => {
    const { node, url } = await startTorn(options);
    await node.command("CONFIG", "SET", "rdb-key-save-delay", 2_000_000);
    await addPair(await connect(url));
    expect(await node.info("persistence")).toMatchObject({ aof_rewrite_in_progress: "1" });
    // Redis cuts the open transaction off, and gives up on that start because the file was not its last.
    await node.restart().catch(async (error) => {
      expect(error.message).toContain("not the last file");
      await node.restart();
    });
    expect(await pairs(node)).toEqual([2, 2]);
  });

  test("cures it on a Redis that is full", async () => {
    const { node, url } = await startTorn(options);
    await node.command("CONFIG", "SET", "maxmemory", 1);
    await (await connect(url)).run(KEY, {}, (link) => link.command("HLEN", [KEY]));
    expect(Number((await node.info("persistence")).aof_rewrites)).toBeGreaterThan(0);
  });
});

test("a log that began empty is not rewritten", async () => {
  const { url, nodes } = await temporary(startRedis());
  for (let count = 0; count < 2; count++) await addPair(await connect(url));
  expect(await nodes[0].info("persistence")).toMatchObject({ aof_rewrites: "0" });
});

test("a login with no means to cure it is refused, and cures it once it has them", async () => {
  const { node, url } = await startTorn({ user: confined, config: { "auto-aof-rewrite-percentage": 0 } });
  const client = await connect(url);
  await expect(client.checkDurability()).rejects.toThrow(
    /BGREWRITEAOF.*aof-load-truncated.*auto-aof-rewrite-percentage/,
  );
  await expect(addPair(client)).rejects.toMatchObject({ code: "unsafe_redis" });
  await node.command("ACL", "SETUSER", confined.name, "+bgrewriteaof");
  await addPair(client);
  await rewritten(node);
  await node.restart();
  expect(await pairs(node)).toEqual([2, 2]);
});

test("a Redis whose rewrite cannot start is refused until it can", async () => {
  const { node, url } = await startTorn();
  const directory = join((await node.command("CONFIG", "GET", "dir"))[1], "appendonlydir");
  await rename(directory, `${directory}.aside`);
  await writeFile(directory, "");
  const client = await connect(url);
  await expect(addPair(client)).rejects.toThrow("BGREWRITEAOF must succeed");
  await rm(directory);
  await rename(`${directory}.aside`, directory);
  await addPair(client);
  await rewritten(node);
  await node.restart();
  expect(await pairs(node)).toEqual([2, 2]);
});

test("a Redis that will not load a torn log needs no cure", async () => {
  const config = { "auto-aof-rewrite-percentage": 0, "aof-load-truncated": "no" };
  const { url, nodes } = await temporary(startRedis({ user: confined, config }));
  await nodes[0].command("EVAL", PAIR, 1, KEY);
  await addPair(await connect(url));
  expect(await pairs(nodes[0])).toEqual([2, 2]);
});

describe("a replica", () => {
  async function startPair() {
    const [primary] = (await temporary(startRedis())).nodes;
    const { url, nodes } = await temporary(startRedis());
    await primary.command("EVAL", PAIR, 1, KEY);
    const follow = async () => {
      await nodes[0].command("REPLICAOF", primary.host, primary.port);
      await eventually(async () => (await nodes[0].info("replication")).master_link_status === "up");
    };
    return { primary, replica: nodes[0], url, follow };
  }

  test("that restarts from its own torn log keeps scripts whole once promoted", async () => {
    const { primary, replica, url, follow } = await startPair();
    await follow();
    await rewritten(replica);
    await primary.command("EVAL", PAIR, 1, KEY);
    await eventually(async () => expect(await pairs(replica)).toEqual([2, 2]));
    await primary.kill();
    await tear(replica);
    await replica.restart();
    await replica.command("REPLICAOF", primary.host, primary.port);
    await replica.command("REPLICAOF", "NO", "ONE");
    await addPair(await connect(url));
    await rewritten(replica);
    await replica.restart();
    expect(await pairs(replica)).toEqual([2, 2]);
  });

  test("that rejoins from its own torn log keeps scripts whole through its next restart", async () => {
    const { primary, replica, follow } = await startPair();
    await follow();
    await rewritten(replica);
    await primary.command("EVAL", PAIR, 1, KEY);
    await eventually(async () => expect(await pairs(replica)).toEqual([2, 2]));
    await tear(replica);
    await replica.restart();
    await follow();
    await rewritten(replica);
    await primary.command("EVAL", PAIR, 1, KEY);
    await eventually(async () => expect(await pairs(replica)).toEqual([3, 3]));
    await replica.restart();
    expect(await pairs(replica)).toEqual([3, 3]);
  });

  test("that is promoted just after its sync confirms nothing until its own log holds the data", async () => {
    const { replica, url, follow } = await startPair();
    await replica.command("CONFIG", "SET", "rdb-key-save-delay", 500_000);
    await follow();
    await replica.command("REPLICAOF", "NO", "ONE");
    await addPair(await connect(url));
    await replica.restart();
    expect(await pairs(replica)).toEqual([2, 2]);
  });
});

test("a Cluster's primary is padded through one of its own slots", async () => {
  const cluster = await temporary(startCluster({ user: confined, config: smallLog }));
  const client = await connect(cluster.url);
  const node = await cluster.primaryOf(KEY);
  for (let count = 0; count < 2; count++) await addPair(client);
  await tear(node);
  await node.restart();
  await write(client, KEY, "other");
  await addPair(client);
  await rewritten(node);
  await node.restart();
  expect(await eventually(() => pairs(node))).toEqual([2, 2]);
});
