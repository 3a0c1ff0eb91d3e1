import { createReadStream, existsSync } from "node:fs";
import { copyFile, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type Logger, WarrenError } from "@warrenmq/base";
import { LOG_DIRECTORY, LOG_NAME, MANIFEST, sync } from "./log-files.js";

const BASE = `${LOG_NAME}.1.base.rdb`;

/**
 * A Redis that keeps a log ignores dump.rdb, so in a directory with no log yet, a copy of it becomes the log's start.
 * Returns what undoes that, for when Redis cannot load it.
 */
export async function importSnapshot(directory: string, logger: Logger): Promise<(() => Promise<void>) | undefined> {
  const snapshot = join(directory, "dump.rdb");
  const log = join(directory, LOG_DIRECTORY);
  if (!existsSync(snapshot)) return undefined;
  if (existsSync(join(log, MANIFEST)) || existsSync(join(directory, LOG_NAME))) {
    logger.warn({}, `${snapshot} is not loaded, since there is a log beside it. To restore it, use a new --data-dir`);
    return undefined;
  }
  // Redis would read any other file as commands, and an empty one as no data.
  if (!/^(REDIS|VALKEY)\d/.test(await text(createReadStream(snapshot, { end: 8 })))) {
    throw new WarrenError("malformed", `${snapshot} is not a Redis snapshot. Replace or remove it`);
  }

  const scratch = `${log}.importing`;
  await mkdir(scratch, { recursive: true, mode: 0o700 });
  await copyFile(snapshot, join(scratch, BASE));
  await writeFile(join(scratch, MANIFEST), `file ${BASE} seq 1 type b\n`);
  for (const name of [BASE, MANIFEST, "."]) await sync(join(scratch, name));
  await rename(scratch, log);
  await sync(directory);
  logger.info({}, `starting from the data in ${snapshot}`);
  return () => rm(log, { recursive: true });
}
