import { basename } from "node:path";
import { type Logger, silentLogger } from "@warrenmq/base";
import { type Connection, OpenConnection } from "./connection.js";
import {
  checkOptions,
  either,
  FUNCTION,
  integer,
  invalid,
  LONGEST_LOCAL_TIMER_MS,
  oneOf,
  type Rules,
  TEXT,
} from "./options.js";
import { stderrLogger } from "./status.js";

export interface ConnectOptions {
  /** Shown in listings. Default: the program's file name. */
  readonly name?: string;
  /** Default "/". */
  readonly vhost?: string;
  /** pino, `console` or the like. By default warnings go to stderr; false silences them. */
  readonly logger?: Logger | false;
  /** How long a publish is retried through an outage or a full Redis. Default 60,000; at most 300,000. */
  readonly publishTimeoutMs?: number;
  /** How long `connect` tries to reach Redis. Default 10,000. */
  readonly connectTimeoutMs?: number;
}

/** Well within the ten minutes for which the broker knows a repeated publish. */
const MAX_PUBLISH_TIMEOUT_MS = 300_000;

export const CONNECT_RULES: Rules<ConnectOptions> = {
  name: TEXT,
  vhost: TEXT,
  logger: either(oneOf(false), {
    expects: "an object with info, warn and error methods",
    accepts: (value) =>
      (["info", "warn", "error"] as const).every((level) => FUNCTION.accepts((value as Logger)?.[level])),
  }),
  publishTimeoutMs: integer(1, MAX_PUBLISH_TIMEOUT_MS),
  connectTimeoutMs: integer(1, LONGEST_LOCAL_TIMER_MS),
};

/** The URL is that of Redis, or of any node of a Cluster. It defaults to `WARREN_URL`, then redis://127.0.0.1:6380. */
export async function connect(url?: string, options: ConnectOptions = {}): Promise<Connection> {
  // The value is not shown, since it may hold a password.
  if (url !== undefined && typeof url !== "string") throw invalid("connect takes a URL or undefined, then the options");
  checkOptions("connect", options, CONNECT_RULES);
  const { name = basename(process.argv[1] ?? "node"), vhost = "/" } = options;
  const logger = (options.logger ?? stderrLogger) || silentLogger;
  // The engine is most of the package, and a module that only defines contracts needs none of it.
  const { RedisTransport } = await import("./redis/transport.js");
  return OpenConnection.over(await RedisTransport.open(url, { ...options, name, vhost, logger }), logger);
}
