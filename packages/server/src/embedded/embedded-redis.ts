import { chmod, mkdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Logger, WarrenError } from "@warrenmq/base";
import { passwordFile } from "@warrenmq/redis";
import { freePort } from "../ports.js";
import { keepRunning } from "../supervisor.js";
import { claimDataDirectory } from "./data-directory.js";
import { DiskGuard, type DiskSettings } from "./disk-guard.js";
import { LOG_DIRECTORY } from "./log-files.js";
import { repairLog } from "./log-repair.js";
import { ensurePassword } from "./password.js";
import { REDIS_HOST, type RedisLaunch, RedisProcess, stopLeftoverRedis } from "./redis-process.js";
import { importSnapshot } from "./snapshot-import.js";

export interface EmbeddedRedisSettings extends Omit<RedisLaunch, "password">, DiskSettings {}

export interface EmbeddedRedis {
  /** With the password. */
  readonly url: string;
  /** Of the first run; a restart logs its own. */
  readonly pid: number | undefined;
  diskRoom(): DiskGuard["room"];
  close(): Promise<void>;
}

/** Runs a durable Redis on loopback, and starts it again on the same port whenever it dies. */
export async function startEmbeddedRedis(settings: EmbeddedRedisSettings, logger: Logger): Promise<EmbeddedRedis> {
  const { dataDirectory } = settings;
  const cleanups: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };
  try {
    const port = settings.port || (await freePort(REDIS_HOST));
    // Before the claim, which changes the directory that a relative WARREN_HOME starts from.
    const password = await ensurePassword(port);
    const file = resolve(passwordFile(port));
    if (settings.port === 0) cleanups.push(() => rm(file, { force: true }));
    cleanups.push((await claimDataDirectory(dataDirectory)).release);
    await stopLeftoverRedis(password, logger);

    const disk = new DiskGuard(settings, logger);
    const start = async (): Promise<RedisProcess> => {
      await disk.releaseReserveIfFull();
      await prepareLog(settings, logger);
      return new RedisProcess({ ...settings, port, password }, logger);
    };
    const undoImport = await importSnapshot(dataDirectory, logger);
    const redis = await keepRunning("Redis", start, logger).catch(async (error: unknown) => {
      await undoImport?.();
      throw error;
    });
    cleanups.push(redis.close, () => disk.close());

    const url = `redis://:${encodeURIComponent(password)}@${REDIS_HOST}:${port}`;
    await disk.watch(url);
    return { url, pid: redis.first.pid, diskRoom: () => disk.room, close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function prepareLog({ program, dataDirectory }: EmbeddedRedisSettings, logger: Logger): Promise<void> {
  try {
    // The data directory may be one that others can enter, and the log holds every message.
    await mkdir(join(dataDirectory, LOG_DIRECTORY), { recursive: true });
    await chmod(join(dataDirectory, LOG_DIRECTORY), 0o700);
    await repairLog(dataDirectory, logger);
  } catch (cause) {
    throw new WarrenError("unavailable", `${program} did not start: ${(cause as Error).message}`, { cause });
  }
}
