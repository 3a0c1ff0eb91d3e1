import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { type Deployment, type SlowDisk, startCluster, startRedis, startWarren } from "@warrenmq/testkit";
import { Redis } from "ioredis";
import type { RunningBroker, WarrenBroker } from "./broker.js";

/** The embedded Redis's own value. The fixtures already have its fsync setting. */
const AS_EMBEDDED = { "auto-aof-rewrite-min-size": "256mb" };

const SERVER = fileURLToPath(new URL("../../../server/dist/main.js", import.meta.url));

export interface WarrenSetup {
  readonly workers?: number;
  readonly disk?: SlowDisk;
  readonly nodeArgs?: readonly string[];
}

/** `warren` as a user starts it, on its embedded Redis. */
export async function startWarrenBroker({ workers = 1, disk, nodeArgs = [] }: WarrenSetup = {}): Promise<WarrenBroker> {
  const warren = await startWarren({
    command: [process.execPath, ...nodeArgs, SERVER],
    args: ["--workers", String(workers), "--log-level", "warn"],
    env: disk?.env,
  });
  const redis = new Redis(warren.redisUrl);
  const redisVersion = /redis_version:(\S+)/.exec(await redis.info("server"))?.[1];
  return {
    url: warren.amqpUrl,
    redisUrl: warren.redisUrl,
    version: `Warren ${warren.log.find(({ msg }) => msg === "ready")?.version} on Redis ${redisVersion}`,
    pids: [warren.pid],
    redis,
    httpUrl: warren.httpUrl,
    disk,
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

export async function startBullmqRedis(disk: SlowDisk | undefined): Promise<RunningBroker> {
  const { version } = createRequire(import.meta.url)("bullmq/package.json") as { version: string };
  return { ...(await asBroker(await startRedis({ config: AS_EMBEDDED, env: disk?.env }), `BullMQ ${version}`)), disk };
}

/** Redis alone, which is all that the SDK needs: one node, or a Cluster. */
export async function startPrimaries(primaries: number): Promise<RunningBroker> {
  const options = { config: AS_EMBEDDED };
  return asBroker(await (primaries === 1 ? startRedis(options) : startCluster({ ...options, primaries })), "Warren");
}
