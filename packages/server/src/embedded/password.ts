import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, rm, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { WarrenError } from "@warrenmq/base";
import { passwordFile, readPasswordFile } from "@warrenmq/redis";
import { sync } from "./log-files.js";

const OTHERS_ACCESS = 0o006;

/** The password for a Redis on `port`. It is made once and kept, so that clients ride out a restart of the server. */
export async function ensurePassword(port: number): Promise<string> {
  const file = passwordFile(port);
  try {
    if (!existsSync(file)) await createPasswordFile(file);
    if ((await stat(file)).mode & OTHERS_ACCESS) throw new Error("other accounts can open it: chmod 600 it");
    const password = readPasswordFile(port);
    if (!password) throw new Error("it is empty or unreadable");
    return password;
  } catch (cause) {
    throw new WarrenError(
      "invalid_argument",
      `cannot keep Redis's password in ${file} (${(cause as Error).message}). WARREN_HOME names another directory`,
      { cause },
    );
  }
}

/** The file appears whole or not at all, and never replaces one that another server has just made. */
async function createPasswordFile(file: string): Promise<void> {
  const scratch = `${file}.${process.pid}`;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  try {
    await writeFile(scratch, `${randomBytes(24).toString("hex")}\n`, { mode: 0o600 });
    await sync(scratch);
    await link(scratch, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    await rm(scratch, { force: true });
  }
}
