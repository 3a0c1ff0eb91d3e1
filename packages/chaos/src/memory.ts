import { execFile } from "node:child_process";
import { promisify } from "node:util";

export const MEGABYTE = 1024 * 1024;

export async function residentBytes(pid: number | undefined): Promise<number> {
  const { stdout } = await promisify(execFile)("ps", ["-o", "rss=", "-p", String(pid)]);
  return Number(stdout) * 1024;
}
