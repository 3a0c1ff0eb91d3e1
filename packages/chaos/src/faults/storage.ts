import { setTimeout as sleep } from "node:timers/promises";
import { eventually, type RedisNode } from "@warrenmq/testkit";
import { failDisk } from "../failing-disk.js";
import { type Fault, REPLICATED, type Scene } from "./fault.js";
import { forceFailover, keysOf, pickBusyShard, settled, writable } from "./nodes.js";

/** Spans several writes, so that a failure falls in each as often as its size deserves. */
const MAX_BYTES_TO_FAILURE = 20_000;
const SLOW_REWRITE_MS = 600;

async function tearLog(node: RedisNode, { random }: Scene): Promise<void> {
  const mend = await failDisk(node, "tear", random.between(1, MAX_BYTES_TO_FAILURE));
  await mend();
}

/** The microseconds to spend on each of the node's keys, for them all to take `totalMs`. */
async function delayPerKey(node: RedisNode, totalMs: number): Promise<number> {
  return Math.ceil((totalMs * 1000) / Math.max(Number(await node.command("DBSIZE")), 1));
}

async function startSlowRewrite(node: RedisNode): Promise<void> {
  await eventually(async () => (await node.info("persistence")).aof_rewrite_in_progress === "0");
  await node.command("CONFIG", "SET", "rdb-key-save-delay", await delayPerKey(node, SLOW_REWRITE_MS));
  await eventually(() => node.command("BGREWRITEAOF"));
  await node.command("CONFIG", "SET", "rdb-key-save-delay", 0);
}

/** Keeps the replica away until its place has left the primary's replication backlog. */
async function outrun(primary: RedisNode, replica: RedisNode): Promise<void> {
  const { repl_backlog_size: backlogBytes = "" } = await primary.info("replication");
  await replica.command("CONFIG", "SET", "masterauth", "wrong");
  await replica.command("CLIENT", "KILL", "TYPE", "master");
  const [slotTag = ""] = /\{.+?\}/.exec((await keysOf(primary)).join()) ?? [];
  await primary.command("SET", `${slotTag}filler`, Buffer.alloc(2 * Number(backlogBytes)), "PX", 1);
  await eventually(async () => {
    const [ahead, behind] = await Promise.all([primary.info("replication"), replica.info("replication")]);
    return Number(ahead.repl_backlog_first_byte_offset) > Number(behind.master_repl_offset) + 1;
  });
  await replica.command("CONFIG", "SET", "masterauth", "");
}

/** Faults of a node's log, disk and copy of the data. */
export const STORAGE_FAULTS: readonly Fault[] = [
  {
    // The first start after a tear has the right data. It is the second that can replay half a script.
    name: "tear a primary's log, and restart twice",
    async inject(scene) {
      const { primary, replicas } = await pickBusyShard(scene);
      await tearLog(primary, scene);
      for (let starts = 0; starts < 2; starts++) {
        await primary.restart();
        await writable(scene.redis, [...replicas, primary]);
        await scene.resumed();
        await settled(scene.redis);
      }
    },
  },
  {
    name: "tear a replica's log, restart twice, and fail over",
    on: REPLICATED,
    async inject(scene) {
      const { redis, random } = scene;
      const { replicas } = await pickBusyShard(scene);
      const replica = random.pick(replicas);
      await tearLog(replica, scene);
      for (let starts = 0; starts < 2; starts++) {
        await replica.restart();
        await settled(redis);
      }
      // Only a promotion shows what a replica holds. Sentinel chooses for itself, and may take the other.
      await forceFailover(redis, replica);
      await writable(redis, replicas);
      await scene.resumed();
    },
  },
  {
    name: "crash during a log rewrite",
    async inject(scene) {
      const { redis, random } = scene;
      const { primary, replicas } = await pickBusyShard(scene);
      await startSlowRewrite(primary);
      await sleep(random.between(0, SLOW_REWRITE_MS / 2));
      if (random.pick([true, false])) await tearLog(primary, scene);
      await primary.restart();
      await writable(redis, [...replicas, primary]);
      await scene.resumed();
    },
  },
  {
    name: "fill a disk",
    async inject(scene) {
      const { redis, random } = scene;
      const { primary, replicas } = await pickBusyShard(scene);
      const node = random.pick([primary, primary, ...replicas.slice(0, 1)]);
      const mend = await failDisk(node, "full", random.between(0, MAX_BYTES_TO_FAILURE));
      // As a supervisor would. Redis may serve reads for a moment, and exits again at its first write.
      await node.restart().catch(() => {});
      await sleep(random.between(100, 500));
      await node.kill();
      await mend();
      await node.restart();
      await writable(redis, [...replicas, primary]);
      await scene.resumed();
    },
  },
  {
    name: "resync a replica in full",
    on: REPLICATED,
    async inject(scene) {
      const { primary, replicas } = await pickBusyShard(scene);
      const replica = scene.random.pick(replicas);
      const fullSyncs = async (): Promise<number> => Number((await primary.info("stats")).sync_full);
      const before = await fullSyncs();
      const loadDelay = await delayPerKey(replica, scene.random.between(200, 1200));
      await replica.command("CONFIG", "SET", "key-load-delay", loadDelay);
      await outrun(primary, replica);
      await eventually(async () => (await fullSyncs()) > before);
      await scene.resumed();
      await settled(scene.redis);
      await replica.command("CONFIG", "SET", "key-load-delay", 0);
    },
  },
];
