// Redis's own repair cuts off only a torn command. It leaves the transaction around it open, and the start after next
// replays half a script. So the log is repaired here, before every start, and Redis is told to cut nothing.
import { createReadStream, existsSync } from "node:fs";
import { appendFile, readdir, readFile, rename, rm, stat, truncate } from "node:fs/promises";
import { join } from "node:path";
import { type Logger, WarrenError } from "@warrenmq/base";
import { LOG_DIRECTORY, LOG_NAME, MANIFEST, sync } from "./log-files.js";
import { type ByteRange, LogDamage, type LogScan, scanLog } from "./log-scanner.js";

/** What a rewrite or a repair was writing when it was interrupted. Nothing refers to it. */
const SCRATCH_FILE = /^temp-.*\.aof$/;
const REPAIR_FILE = "temp-repair.aof";
/** More than the snapshot of an empty Redis, which a first start writes before its manifest. */
const EMPTY_LOG_BYTES = 256;

/** Removes from the log in `directory` all writes that were cut short. Refuses other damage, and then changes nothing. */
export async function repairLog(directory: string, logger: Logger): Promise<void> {
  for (const name of await readdir(directory)) if (SCRATCH_FILE.test(name)) await rm(join(directory, name));

  const files: (LogScan & { path: string })[] = [];
  for (const path of await commandFiles(join(directory, LOG_DIRECTORY))) {
    const scan = await scanLog(path).catch((error: unknown) => {
      throw error instanceof LogDamage ? damaged(path, error.offset) : error;
    });
    // Redis syncs a file before it writes to the next, so only the last that has commands can be torn.
    const torn = files.find(({ commandsEnd, size }) => commandsEnd < size);
    if (torn && scan.commandsEnd > 0) throw damaged(torn.path, torn.commandsEnd);
    files.push({ ...scan, path });
  }

  for (const { path, size, commandsEnd, unfinished } of files) {
    const kept = rangesBetween(unfinished, commandsEnd);
    const keptBytes = kept.reduce((sum, [start, end]) => sum + end - start, 0);
    if (keptBytes === size) continue;
    if (kept.every(([start]) => start === 0)) await truncate(path, keptBytes);
    else await replaceWithRanges(path, kept, join(directory, REPAIR_FILE));
    await sync(path);
    await sync(join(directory, LOG_DIRECTORY));
    logger.warn({ file: path, bytes: size - keptBytes }, "removed an unfinished write from Redis's log");
  }
}

/** In the order in which Redis loads them. Redis itself checks the manifest's form and the snapshot's checksum. */
async function commandFiles(logDirectory: string): Promise<string[]> {
  if (!existsSync(logDirectory)) return [];
  const manifest = join(logDirectory, MANIFEST);
  if (existsSync(manifest)) {
    const entries = (await readFile(manifest, "utf8")).matchAll(/^file (\S+) seq \d+ type i\b/gm);
    return Array.from(entries, ([, name = ""]) => join(logDirectory, name));
  }
  for (const name of await readdir(logDirectory)) {
    if (name.startsWith(LOG_NAME) && (await stat(join(logDirectory, name))).size > EMPTY_LOG_BYTES) {
      throw new WarrenError("malformed", `${manifest} is missing, so the data in ${name} would be ignored. Restore it`);
    }
  }
  return [];
}

function rangesBetween(gaps: readonly ByteRange[], end: number): ByteRange[] {
  const starts = [0, ...gaps.map(([, gapEnd]) => gapEnd)];
  return starts.map((start, index): ByteRange => [start, gaps[index]?.[0] ?? end]).filter(([from, to]) => from < to);
}

async function replaceWithRanges(path: string, ranges: readonly ByteRange[], scratch: string): Promise<void> {
  for (const [start, end] of ranges) {
    for await (const chunk of createReadStream(path, { start, end: end - 1, highWaterMark: 2 ** 20 })) {
      await appendFile(scratch, chunk as Buffer, { mode: 0o600 });
    }
  }
  await sync(scratch);
  await rename(scratch, path);
}

function damaged(path: string, offset: number): WarrenError {
  return new WarrenError(
    "malformed",
    `${path} is damaged at byte ${offset}, and confirmed messages may follow, so it was left as it is. Restore the ` +
      "data directory from a backup, or copy it and give up the rest of that file with `redis-check-aof --fix`",
  );
}
