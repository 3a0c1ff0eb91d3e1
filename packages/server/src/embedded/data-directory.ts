import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdir, readdir, rm } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { WarrenError } from "@warrenmq/base";

const CLAIM = /^warren-.+\.lock$/;

/** Connects to a Unix socket. Nothing comes back if its owner is gone. */
export async function dial(path: string): Promise<Socket | undefined> {
  const socket = connect(path).on("error", () => {});
  try {
    await once(socket, "connect");
    return socket;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ECONNREFUSED" || code === "ECONNRESET") return undefined;
    throw error;
  }
}

/**
 * Makes `directory` this process's own, and its working directory: a socket's path holds only about 100 bytes.
 *
 * A claim is a listening socket, so it ends with its process, however that ends, and containers that share a volume
 * see it. Each process claims first and looks for rivals second, so of two that race at most one goes on.
 */
export async function claimDataDirectory(directory: string): Promise<{ release(): void }> {
  const name = `warren-${randomUUID()}.lock`;
  const claim = createServer((socket) => socket.destroy()).unref();
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    process.chdir(directory);
    await once(claim.listen(name), "listening");
  } catch (cause) {
    throw new WarrenError(
      "invalid_argument",
      `cannot use ${directory} as the data directory (${(cause as Error).message}). Choose another with --data-dir`,
      { cause },
    );
  }

  for (const rival of await readdir(".")) {
    if (rival === name || !CLAIM.test(rival)) continue;
    const alive = await dial(rival);
    if (alive) {
      alive.destroy();
      claim.close();
      throw new WarrenError(
        "resource_locked",
        `another warren is using the data directory ${directory}. Stop it, join its Redis with --redis, or choose another --data-dir`,
      );
    }
    await rm(rival, { force: true });
  }
  return { release: () => claim.close() };
}
