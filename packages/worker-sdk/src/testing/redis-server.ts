import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { WarrenError } from "@warrenmq/base";

export interface RedisServer {
  readonly url: string;
  stop(): Promise<void>;
}

/** Becomes redis-server, and leaves a watcher that kills it when its input closes, as it does however we end. */
const WITH_LIFELINE = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec redis-server "$@" 3<&-';
const COMMAND_NOT_FOUND = 127;
const MOST_PORTS_TRIED = 10;

async function freePort(): Promise<number> {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}

/** On loopback, with a password of its own and no files. */
export async function startRedisServer(triesLeft: number = MOST_PORTS_TRIED): Promise<RedisServer> {
  const [port, password] = [await freePort(), randomBytes(16).toString("hex")];
  const settings = {
    bind: "127.0.0.1",
    port,
    // Every account can list a process's arguments, so they hold only the hash.
    user: ["default", "on", `#${createHash("sha256").update(password).digest("hex")}`, "~*", "&*", "+@all"],
    save: "",
    // It must not load a dump.rdb that is lying about.
    dbfilename: `warren-${randomBytes(8).toString("hex")}.rdb`,
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, ...[value].flat().map(String)]);
  const child = spawn("/bin/sh", ["-c", WITH_LIFELINE, "sh", ...flags], {
    cwd: tmpdir(),
    detached: true,
    env: { ...process.env, LC_ALL: "C" },
  });
  const ended = once(child, "close");
  const ready = Promise.withResolvers<undefined>();
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk: Buffer) => {
      output = `${output}${chunk}`.slice(-2000);
      if (output.includes("Ready to accept connections")) ready.resolve(undefined);
    });
  }
  const failure = await Promise.race([ready.promise, ended]);
  if (failure === undefined) {
    const stop = async (): Promise<void> => {
      child.stdin.end();
      await ended;
    };
    return { url: `redis://:${password}@127.0.0.1:${port}`, stop };
  }
  // Another process took the port first.
  if (output.includes("in use") && triesLeft > 1) return startRedisServer(triesLeft - 1);
  throw new WarrenError(
    "unavailable",
    failure[0] === COMMAND_NOT_FOUND
      ? "redis-server was not found. Install Redis 7.0 or later (apt-get install redis-server, brew install redis)"
      : `redis-server did not start: ${output.trim().split("\n").slice(-3).join(" ")}`,
  );
}
