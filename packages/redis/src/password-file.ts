// The embedded Redis's password lies in its account's home directory, where that account's clients find it.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export function passwordFile(port: number): string {
  return join(process.env.WARREN_HOME || join(homedir(), ".warren"), `redis-${port}.password`);
}

/** Undefined if there is none that this account can read. A Redis that wants one then says so. */
export function readPasswordFile(port: number): string | undefined {
  try {
    return readFileSync(passwordFile(port), "utf8").trim() || undefined;
  } catch {
    return undefined;
  }
}
