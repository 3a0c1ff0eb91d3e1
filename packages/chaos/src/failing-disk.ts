import { execFile } from "node:child_process";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { eventually, type RedisNode } from "@warrenmq/testkit";

const SOURCE = fileURLToPath(new URL("../failing-disk.c", import.meta.url));

/** Gives the library that Redis must preload for `failDisk` to work. */
export async function buildFailingDisk(directory: string): Promise<string> {
  const library = join(directory, "failing-disk.so");
  await promisify(execFile)("cc", ["-shared", "-fPIC", "-o", library, SOURCE]);
  return library;
}

/**
 * Cuts the node's log short `afterBytes` from now, and waits until that has ended the node. The write that is cut is a
 * real one, neither synced nor answered. Gives what mends the disk.
 */
export async function failDisk(
  node: RedisNode,
  fault: "tear" | "full",
  afterBytes: number,
): Promise<() => Promise<void>> {
  const [, directory] = (await node.command("CONFIG", "GET", "dir")) as [string, string];
  const orders = join(directory, "disk-fault");
  await writeFile(orders, `${fault} ${afterBytes}`);
  await eventually(() => !node.running);
  return () => rm(orders);
}
