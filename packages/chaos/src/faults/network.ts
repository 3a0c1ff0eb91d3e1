import { setTimeout as sleep } from "node:timers/promises";
import { type Fault, REPLICATED } from "./fault.js";
import { forceFailover, pickShard, proxyOf, writable } from "./nodes.js";

/** How Warren's connections, and replicas', introduce themselves. */
const WARREN = "\r\nwarren";
const REPLICA = "REPLCONF";
/** In every call to a queue. */
const PARTITION_KEY = "warren:{p";

export const NETWORK_FAULTS: readonly Fault[] = [
  {
    name: "cut links before the reply",
    async inject(scene) {
      const proxy = proxyOf((await pickShard(scene)).primary);
      for (let cuts = 0; cuts < 20; cuts++) {
        await Promise.race([proxy.cutBeforeReply(PARTITION_KEY), sleep(500)]);
        await sleep(scene.random.between(0, 40));
      }
      proxy.release();
      await scene.resumed();
    },
  },
  {
    name: "reset all links",
    async inject(scene) {
      proxyOf((await pickShard(scene)).primary).cut(WARREN);
      await scene.resumed();
    },
  },
  {
    name: "half-open links",
    async inject(scene) {
      const proxy = proxyOf((await pickShard(scene)).primary);
      proxy.halfOpen(WARREN);
      await scene.resumed();
      proxy.release();
    },
  },
  {
    // What was held arrives late, after its sender has given up on the link and repeated it.
    name: "partition clients from a primary",
    async inject(scene) {
      const proxy = proxyOf((await pickShard(scene)).primary);
      proxy.hold(WARREN);
      await sleep(scene.random.between(1000, 4000));
      proxy.release();
      await scene.resumed();
    },
  },
  {
    name: "cut a primary off from its replicas, and promote one",
    on: REPLICATED,
    async inject(scene) {
      const { redis, random } = scene;
      const { primary, replicas } = await pickShard(scene);
      proxyOf(primary).hold(REPLICA);
      if (random.pick([true, false])) proxyOf(primary).cut(REPLICA);
      await sleep(random.between(200, 800));
      await forceFailover(redis, random.pick(replicas));
      await writable(redis, replicas);
      await scene.resumed();
      proxyOf(primary).cut(REPLICA);
      proxyOf(primary).release();
    },
  },
];
