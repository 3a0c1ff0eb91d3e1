import { spawn } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { killWithParent } from "./processes.js";

const MAIN = fileURLToPath(new URL("../../server/dist/main.js", import.meta.url));

export interface WarrenOptions {
  /** The Redis to use. Default: an embedded one, in a new directory that `stop` removes. */
  redis?: string;
  /** More flags, which win over the defaults: `["--amqp-port", "20000"]`. */
  args?: readonly string[];
  env?: Record<string, string>;
  /** The program and its first arguments. Default: this checkout's `warren`. */
  command?: readonly [string, ...string[]];
}

export type LogRecord = { level: string; msg: string } & Record<string, unknown>;

/** A `warren` process on free loopback ports, leading a process group of its own. */
export interface Warren {
  /** With no login, which clients take as guest. */
  readonly amqpUrl: string;
  readonly amqpPort: number;
  readonly httpUrl: string;
  /** For the SDK and mqctl. It holds the password. */
  readonly redisUrl: string;
  readonly pid: number;
  /** The embedded Redis's first process. */
  readonly redisPid: number | undefined;
  /** Everything logged so far. */
  readonly log: readonly LogRecord[];
  /** Resolves with the exit status, or the signal that ended it. */
  readonly ended: Promise<number | string>;
  /** kill -9. Keeps the data. */
  kill(): Promise<void>;
  /** Kills the process if it runs, and starts another on the same ports and data. Use the result from then on. */
  restart(): Promise<Warren>;
  /** SIGTERM, then removes the data. Resolves as `ended` does. */
  stop(): Promise<number | string>;
}

/** Resolves once `warren` is ready. If it exits first, rejects with its status and standard error. */
export async function startWarren(options: WarrenOptions = {}): Promise<Warren> {
  const directory = await mkdtemp(join(tmpdir(), "warren-data-"));
  const removeData = (): Promise<void> => rm(directory, { recursive: true, force: true, maxRetries: 5 });
  const storage = options.redis ? ["--redis", options.redis] : ["--data-dir", directory, "--redis-port", "0"];
  try {
    const args = [...storage, "--amqp-port", "0", "--http-port", "0", ...(options.args ?? [])];
    return await launch(
      { ...options, args, env: { WARREN_HOME: join(directory, "home"), ...options.env } },
      removeData,
    );
  } catch (error) {
    await removeData();
    throw error;
  }
}

async function launch(options: WarrenOptions, removeData: () => Promise<void>): Promise<Warren> {
  const { command: [program, ...leading] = [process.execPath, MAIN], args = [] } = options;
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("WARREN_"));
  const child = spawn(program, [...leading, ...args], {
    env: {
      ...Object.fromEntries(inherited),
      WARREN_REDIS_SERVER: process.env.WARREN_TEST_REDIS_SERVER,
      ...options.env,
    },
    detached: true,
  });
  killWithParent(child);

  const log: LogRecord[] = [];
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
    // A crash after the start would otherwise show only as a closed socket.
    if (log.some(({ msg }) => msg === "ready")) process.stderr.write(chunk);
  });
  const ended = new Promise<number | string>((resolve) => {
    child.once("close", (status, signal) => resolve(signal ?? Number(status)));
  });
  const ready = await new Promise<LogRecord>((resolve, reject) => {
    createInterface({ input: child.stdout }).on("line", (line) => {
      const record: LogRecord = JSON.parse(line);
      log.push(record);
      if (record.msg === "ready") resolve(record);
    });
    child.once("error", reject);
    void ended.then((status) => reject(new Error(`warren exited with ${status}: ${stderr}`)));
  });

  const end = (signal: NodeJS.Signals): Promise<number | string> => {
    child.kill(signal);
    return ended;
  };
  const portOf = (name: string): string => new URL(String(ready[name])).port;
  const passwordFile = join(String(options.env?.WARREN_HOME), `redis-${ready.redisPid && portOf("redis")}.password`);
  const login = await readFile(passwordFile, "utf8").then(
    (password) => `:${encodeURIComponent(password.trim())}@`,
    () => "",
  );
  return {
    amqpUrl: String(ready.amqp),
    amqpPort: Number(portOf("amqp")),
    httpUrl: String(ready.http),
    redisUrl: options.redis ?? String(ready.redis).replace("//", `//${login}`),
    pid: Number(child.pid),
    redisPid: ready.redisPid as number | undefined,
    log,
    ended,
    async kill() {
      await end("SIGKILL");
    },
    async restart() {
      await end("SIGKILL");
      const listeners = options.redis ? ["amqp", "http"] : ["amqp", "http", "redis"];
      const ports = listeners.flatMap((name) => [`--${name}-port`, portOf(name)]);
      return launch({ ...options, args: [...args, ...ports] }, removeData);
    },
    async stop() {
      const status = await end("SIGTERM");
      await removeData();
      return status;
    },
  };
}
