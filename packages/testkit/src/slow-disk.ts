import { execFile } from "node:child_process";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const SOURCE = fileURLToPath(new URL("../slow-fsync.c", import.meta.url));

/** Slows every fsync of the processes that are started with its `env`. */
export class SlowDisk {
  readonly env: Record<string, string>;

  private constructor(
    library: string,
    private readonly controlFile: string,
  ) {
    this.env = { LD_PRELOAD: library, SLOW_FSYNC_FILE: controlFile };
  }

  static async build(directory: string): Promise<SlowDisk> {
    const library = join(directory, "slow-fsync.so");
    await promisify(execFile)("cc", ["-shared", "-fPIC", "-o", library, SOURCE]);
    return new SlowDisk(library, join(directory, "fsync-delay"));
  }

  async slow(delayMs: number): Promise<void> {
    await writeFile(`${this.controlFile}.new`, String(delayMs));
    await rename(`${this.controlFile}.new`, this.controlFile);
  }

  mend(): Promise<void> {
    return rm(this.controlFile, { force: true });
  }
}
