import { createRequire } from "node:module";
import { type Deployment, startCluster, startRedis, startWarren } from "@warrenmq/testkit";
import { Redis } from "ioredis";
import type { RunningBroker } from "./broker.js";

/** The embedded Redis's own value. The fixtures already have its fsync setting. */
const AS_EMBEDDED = { "auto-aof-rewrite-min-size": "256mb" };

/** `warren` as a user starts it, on its embedded Redis. */
export async function startWarrenBroker(workers = 1): Promise<RunningBroker> {
  const warren = await startWarren({ args: ["--workers", String(workers), "--log-level", "warn"] });
  const redis = new Redis(warren.redisUrl);
  const redisVersion = /redis_version:(\S+)/.exec(await redis.info("server"))?.[1];
  return {
    url: warren.amqpUrl,
    redisUrl: warren.redisUrl,
    version: `Warren ${warren.log.find(({ msg }) => msg === "ready")?.version} on Redis ${redisVersion}`,
    pids: [warren.pid],
    redis,
    async stop() {
      redis.disconnect();
      await warren.stop();
    },
  };
}

async function asBroker(deployment: Deployment, name: string): Promise<RunningBroker> {
  const { redis_version } = await deployment.nodes[0].info("server");
  return {
    url: deployment.url,
    version: `${name} on Redis ${redis_version}`,
    pids: deployment.nodes.map((node) => Number(node.pid)),
    stop: () => deployment.stop(),
  };
}

export async function startBullmqRedis(): Promise<RunningBroker> {
  const { version } = createRequire(import.meta.url)("bullmq/package.json") as { version: string };
  return asBroker(await startRedis({ config: AS_EMBEDDED }), `BullMQ ${version}`);
}

/** Redis alone, which is all that the SDK needs: one node, or a Cluster. */
export async function startPrimaries(primaries: number): Promise<RunningBroker> {
  const options = { config: AS_EMBEDDED };
  return asBroker(await (primaries === 1 ? startRedis(options) : startCluster({ ...options, primaries })), "Warren");
}
