import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Keeps the passwords of the servers that tests start out of the real home directory, and apart from another run's. */
export default async function setup() {
  const home = await mkdtemp(join(tmpdir(), "warren-home-"));
  process.env.WARREN_HOME = home;
  return () => rm(home, { recursive: true, force: true });
}
