// Redis's append-only log is a directory: a snapshot, the files of commands since, and a manifest that lists them.
import { open } from "node:fs/promises";

export const LOG_DIRECTORY = "appendonlydir";
export const LOG_NAME = "appendonly.aof";
export const MANIFEST = `${LOG_NAME}.manifest`;

/** Flushes a file, or a directory's entries, to the disk. */
export async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
