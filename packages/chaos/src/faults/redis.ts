import { setTimeout as sleep } from "node:timers/promises";
import { type Cluster, eventually, type RedisNode } from "@warrenmq/testkit";
import { now } from "../ledger/journal.js";
import { type Fault, REPLICATED, type Scene } from "./fault.js";
import { keysOf, pickShard, writable } from "./nodes.js";

const MAX_CLUSTER_NODES = 8;

async function slowDisk({ disk, episode }: Scene, delayMs: number, forMs: number): Promise<void> {
  await disk.slow(delayMs);
  const from = now();
  await sleep(forMs);
  episode.slowFsync = { from, to: now(), delayMs };
  await disk.mend();
}

/** Takes a node away and brings it back. */
const OUTAGES: Record<string, { begin(node: RedisNode): unknown; end(node: RedisNode): unknown }> = {
  kill: { begin: (node) => node.kill(), end: (node) => node.restart() },
  freeze: { begin: (node) => node.pause(), end: (node) => node.resume() },
};

/** Moves a few slots that are in use: those of queues, and those of whatever else Warren keeps. */
async function moveSlots(scene: Scene, cluster: Cluster, target: RedisNode): Promise<void> {
  for (const type of ["stream", "stream", undefined]) {
    const others = (await cluster.primaries()).filter((node) => node !== target);
    const keys = (await Promise.all(others.map((node) => keysOf(node, type)))).flat();
    if (keys.length === 0) return;
    await cluster.moveSlot(scene.random.pick(keys), target, () => sleep(scene.random.between(0, 500)));
    await cluster.settled();
  }
}

export const REDIS_FAULTS: readonly Fault[] = [
  ...Object.entries(OUTAGES).flatMap(([verb, { begin, end }]): Fault[] => [
    {
      name: `${verb} Redis`,
      on: ["single"],
      async inject({ redis, random, resumed }) {
        await begin(redis.nodes[0]);
        await sleep(random.between(200, 4000));
        await end(redis.nodes[0]);
        await resumed();
      },
    },
    {
      name: `${verb} a primary`,
      on: REPLICATED,
      async inject(scene) {
        const { primary, replicas } = await pickShard(scene);
        await begin(primary);
        await writable(scene.redis, replicas, primary);
        // Either the clients have moved on when the old primary returns, or they are still talking to it.
        const returnsAtOnce = scene.random.pick([true, false]);
        if (returnsAtOnce) await end(primary);
        await scene.resumed();
        if (!returnsAtOnce) await end(primary);
      },
    },
    {
      name: `${verb} a replica`,
      on: REPLICATED,
      async inject(scene) {
        const replica = scene.random.pick((await pickShard(scene)).replicas);
        await begin(replica);
        await sleep(scene.random.between(500, 6000));
        await end(replica);
        await scene.resumed();
      },
    },
  ]),
  {
    name: "restart a primary at once",
    on: REPLICATED,
    async inject(scene) {
      const { primary, replicas } = await pickShard(scene);
      await primary.restart();
      await writable(scene.redis, [...replicas, primary]);
      await scene.resumed();
    },
  },
  {
    name: "rewrite the AOF, then kill",
    async inject(scene) {
      const { primary, replicas } = await pickShard(scene);
      const isIdle = async (): Promise<boolean> => (await primary.info("persistence")).aof_rewrite_in_progress === "0";
      await eventually(() => primary.command("BGREWRITEAOF"));
      await eventually(isIdle, { timeoutMs: 60_000 });
      await primary.restart();
      await writable(scene.redis, [...replicas, primary]);
      await scene.resumed();
    },
  },
  {
    name: "flush the scripts",
    async inject({ redis, random, resumed }) {
      for (let flushes = 0; flushes < 5; flushes++) {
        for (const node of redis.nodes) await node.command("SCRIPT", "FLUSH");
        for (const node of await redis.primaries()) await node.command("FUNCTION", "FLUSH");
        await sleep(random.between(0, 100));
      }
      await resumed();
    },
  },
  {
    name: "slow fsync",
    async inject(scene) {
      await slowDisk(scene, scene.random.between(150, 300), 2000);
      await scene.resumed();
    },
  },
  {
    name: "kill Redis during a slow fsync",
    on: ["single"],
    async inject(scene) {
      await slowDisk(scene, 3000, 1800);
      await scene.redis.nodes[0].restart();
      await scene.resumed();
    },
  },
  {
    name: "move slots",
    on: ["cluster"],
    async inject(scene) {
      const { redis, random } = scene;
      if (redis.kind === "cluster") await moveSlots(scene, redis, random.pick(await redis.primaries()));
      await scene.resumed();
    },
  },
  {
    name: "add a primary, or hand one over",
    on: ["cluster"],
    async inject(scene) {
      const { redis, random } = scene;
      if (redis.kind === "cluster" && redis.nodes.length < MAX_CLUSTER_NODES) {
        const primary = await redis.addNode();
        await redis.addNode(primary);
        await moveSlots(scene, redis, primary);
      } else {
        const replica = random.pick((await pickShard(scene)).replicas);
        await replica.command("CLUSTER", "FAILOVER");
        await writable(redis, [replica]);
      }
      await scene.resumed();
    },
  },
];
