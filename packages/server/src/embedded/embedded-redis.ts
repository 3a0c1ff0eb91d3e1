import type { Logger } from "@warrenmq/base";
import { freePort } from "../ports.js";
import { keepRunning } from "../supervisor.js";
import { claimDataDirectory } from "./data-directory.js";
import { REDIS_HOST, type RedisLaunch, RedisProcess, stopLeftoverRedis } from "./redis-process.js";

export interface EmbeddedRedisSettings extends RedisLaunch {
  readonly dataDirectory: string;
}

export interface EmbeddedRedis {
  readonly url: string;
  /** Of the first run; a restart logs its own. */
  readonly pid: number | undefined;
  close(): Promise<void>;
}

/** Runs a durable Redis on loopback, and starts it again on the same port whenever it dies. */
export async function startEmbeddedRedis(settings: EmbeddedRedisSettings, logger: Logger): Promise<EmbeddedRedis> {
  const claim = await claimDataDirectory(settings.dataDirectory);
  try {
    await stopLeftoverRedis(logger);
    const launch = { ...settings, port: settings.port || (await freePort(REDIS_HOST)) };
    const redis = await keepRunning("Redis", () => new RedisProcess(launch, logger), logger);
    return {
      url: `redis://${REDIS_HOST}:${launch.port}`,
      pid: redis.first.pid,
      close: () => redis.close().finally(claim.release),
    };
  } catch (error) {
    claim.release();
    throw error;
  }
}
