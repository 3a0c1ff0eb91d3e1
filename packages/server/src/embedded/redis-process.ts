import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { type Logger, WarrenError } from "@warrenmq/base";
import { portTaken } from "../ports.js";
import type { Child } from "../supervisor.js";
import { dial } from "./data-directory.js";

export interface RedisLaunch {
  readonly program: string;
  readonly port: number;
  readonly maxMemoryBytes: number;
  readonly password: string;
}

export const REDIS_HOST = "127.0.0.1";

/** In the data directory. Whatever answers there is the Redis that writes this directory's files. */
const CONTROL_SOCKET = "redis.sock";
const STOP_TIMEOUT_MS = 20_000;
const KEPT_OUTPUT_LINES = 5;
const COMMAND_NOT_FOUND = 127;
const DISK_FULL = /No space left|quota exceeded|Short write/i;
const LOG_LINE = /^\d+:[A-Z] \d+ \w+ \d+ [\d:.]+ ([.*#-]) (.*)$/;

/** Becomes the given command, and leaves a watcher that stops it when our end of its input closes, as on kill -9. */
const WITH_LIFELINE = 'umask 077; exec 3<&0; (read _ <&3; kill 0) >/dev/null 2>&1 & exec "$0" "$@" 3<&-';

function redisArguments({ port, maxMemoryBytes, password }: RedisLaunch): string[] {
  // Every account can list a process's arguments, so they hold only the hash.
  const passwordHash = createHash("sha256").update(password).digest("hex");
  return Object.entries({
    bind: REDIS_HOST,
    port,
    unixsocket: CONTROL_SOCKET,
    unixsocketperm: 700,
    user: ["default", "on", `#${passwordHash}`, "~*", "&*", "+@all"],
    appendonly: "yes",
    appendfsync: "always",
    "aof-load-truncated": "no",
    // The append-only file holds everything; snapshots would only add forks.
    save: "",
    // A queue's log grows fast while its data stays small: at the default 64 MB a busy Redis forks every second.
    "auto-aof-rewrite-min-size": "256mb",
    // A pack just overfills the default 4 KB node, and the allocator's rounding then wastes a sixth of the memory.
    "stream-node-max-bytes": "32kb",
    "stream-node-max-entries": 32,
    maxmemory: maxMemoryBytes,
    "maxmemory-policy": "noeviction",
  }).flatMap(([name, value]) => [`--${name}`, ...[value].flat().map(String)]);
}

/** One run of redis-server in the working directory. */
export class RedisProcess implements Child {
  readonly ready: Promise<void>;
  readonly ended: Promise<string | number | null>;
  readonly #child: ChildProcessWithoutNullStreams;

  constructor(launch: RedisLaunch, logger: Logger) {
    // In a process group of its own, Ctrl-C does not reach Redis before Warren has finished with it.
    const child = spawn("/bin/sh", ["-c", WITH_LIFELINE, launch.program, ...redisArguments(launch)], {
      detached: true,
      // Redis exits if the locale that it is given is not installed.
      env: { ...process.env, LC_ALL: "C" },
    });
    this.#child = child;
    this.ended = new Promise((resolve) => child.once("exit", (status, signal) => resolve(signal ?? status)));
    this.ready = new Promise((resolve, reject) => {
      let output: string[] = [];
      const onLine = (line: string): void => {
        let [, level = "#", text = line] = LOG_LINE.exec(line) ?? [];
        if (text.startsWith("Ready to accept connections")) resolve();
        if (level !== "#" || text === "") return;
        if (DISK_FULL.test(text)) text += ` (the disk that holds ${process.cwd()} is full)`;
        output = [...output, text].slice(-KEPT_OUTPUT_LINES);
        // Redis 7.0 marks its greeting and its farewell as warnings too.
        if (/warning|error|fail|can't|bad |crash/i.test(text)) logger.warn({ source: "redis" }, text);
      };
      for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", onLine);
      child.once("error", reject);
      child.once("close", (status) => reject(startFailure(launch, status, output.join(" "))));
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGTERM");
    // Every write was synced before it was answered, so killing a Redis that will not stop loses nothing.
    const deadline = setTimeout(() => this.#child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    await this.ended;
    clearTimeout(deadline);
  }
}

function startFailure({ program, port }: RedisLaunch, status: number | null, output: string): WarrenError {
  if (output.includes("in use")) return portTaken("--redis-port", REDIS_HOST, port);
  return new WarrenError(
    "unavailable",
    status === COMMAND_NOT_FOUND
      ? `${program} was not found. Install Redis 7.0 or later (apt-get install redis-server, brew install redis), or name a running one with --redis`
      : `${program} did not start: ${output}`,
  );
}

/** Stops a Redis that outlived its Warren. Two of them writing one directory would corrupt it. */
export async function stopLeftoverRedis(password: string, logger: Logger): Promise<void> {
  const deadline = Date.now() + STOP_TIMEOUT_MS;
  let leftover = await dial(CONTROL_SOCKET);
  if (leftover) logger.warn({}, "stopping the Redis that an earlier run left behind");
  while (leftover) {
    if (Date.now() > deadline) {
      throw new WarrenError(
        "resource_locked",
        `a Redis from an earlier run still uses ${process.cwd()} and does not answer. End that redis-server process`,
      );
    }
    leftover.write(`AUTH ${JSON.stringify(password)}\r\nSHUTDOWN\r\n`);
    await sleep(100);
    leftover.destroy();
    leftover = await dial(CONTROL_SOCKET);
  }
}
