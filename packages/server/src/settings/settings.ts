import { totalmem } from "node:os";
import { resolve } from "node:path";
import type { GatewayLimits } from "@warrenmq/amqp-gateway";
import { VERSION, WarrenError } from "@warrenmq/base";
import { Command } from "commander";
import type { EmbeddedRedisSettings } from "../embedded/embedded-redis.js";
import type { TlsSettings } from "../tls.js";
import { limitOptions, readLimits } from "./limit-flags.js";
import { type OAuthFlags, type OAuthSettings, oauthOptions, readOAuth } from "./oauth-flags.js";
import { integer, option, size } from "./options.js";
import { readTls, type TlsFlags, tlsOptions } from "./tls-flags.js";

export interface Settings {
  /** The URL of a running Redis, or how to run our own. */
  readonly redis: string | EmbeddedRedisSettings;
  readonly host: string;
  readonly amqpPort: number;
  readonly httpPort: number;
  readonly tls: TlsSettings | undefined;
  readonly oauth: OAuthSettings | undefined;
  readonly limits: GatewayLimits;
  readonly defaultUser: { readonly user: string; readonly password: string } | undefined;
  readonly workers: number;
  readonly logLevel: string;
}

interface Flags extends TlsFlags, OAuthFlags, GatewayLimits {
  redis?: string;
  redisPort: number;
  redisServer: string;
  dataDir: string;
  maxMemory: number;
  diskMargin?: number;
  host: string;
  amqpPort?: number;
  httpPort?: number;
  workers: number;
  logLevel: string;
}

const MIN_MEMORY_BYTES = 16 * 2 ** 20;
const MAX_WORKERS = 64;

const port = integer(0, 65_535);
const memory = size(MIN_MEMORY_BYTES);

/** Half, because rewriting the append-only file forks Redis, which can double its memory for a while. */
const defaultMaxMemory = (): number => Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2);

function command(): Command {
  const created = new Command("warren")
    .description("A message broker with RabbitMQ's semantics, stored in Redis streams.")
    .version(VERSION)
    .optionsGroup("Storage:")
    .addOption(option("--redis <url>", "use this Redis, Sentinel or Cluster instead of running one"))
    .addOption(option("--data-dir <dir>", "where the embedded Redis keeps its files").default("warren-data"))
    .addOption(option("--redis-port <port>", "the embedded Redis's port, on loopback", port).default(6380))
    .addOption(
      option("--max-memory <size>", "the embedded Redis's memory limit", memory).default(
        defaultMaxMemory(),
        "half of the memory",
      ),
    )
    .addOption(
      option("--disk-margin <size>", "free disk to keep besides twice the data (default: up to 256mb)", memory),
    )
    .addOption(
      option("--redis-server <program>", "the program to embed, such as valkey-server").default("redis-server"),
    )
    .optionsGroup("Listeners:")
    .addOption(option("--host <address>", "where AMQP and HTTP listen; 0.0.0.0 is everywhere").default("127.0.0.1"))
    .addOption(option("--amqp-port <port>", "5672, or 5671 with TLS; 0 takes a free one", port))
    .addOption(option("--http-port <port>", "15672, or 15671 with TLS; 0 takes a free one", port))
    .optionsGroup("Process:")
    .addOption(option("--workers <count>", "processes that serve AMQP", integer(1, MAX_WORKERS)).default(1))
    .addOption(
      option("--log-level <level>", "the least that is logged").choices(["info", "warn", "error"]).default("info"),
    )
    .addHelpText(
      "after",
      "\nWARREN_DEFAULT_USER and WARREN_DEFAULT_PASS name the first administrator of a new installation.\n" +
        "Without them it is guest, password guest, who can log in from this machine only.",
    )
    .showHelpAfterError("Run warren --help for the options.");
  const groups = { "TLS:": tlsOptions(), "OAuth 2:": oauthOptions(), "AMQP limits:": limitOptions() };
  for (const [title, options] of Object.entries(groups)) {
    for (const each of options) created.addOption(each.helpGroup(title));
  }
  return created;
}

/** Variables only: a flag would show the password to everyone who lists processes. */
function readDefaultUser(): Settings["defaultUser"] {
  const { WARREN_DEFAULT_USER: user, WARREN_DEFAULT_PASS: password } = process.env;
  if (user === undefined && password === undefined) return undefined;
  if (user && password) return { user, password };
  throw new WarrenError(
    "invalid_argument",
    "give both WARREN_DEFAULT_USER and WARREN_DEFAULT_PASS a value, or neither",
  );
}

/** Reads the flags and `WARREN_*` variables. Exits for `--help`, `--version` and a flag that makes no sense. */
export async function readSettings(): Promise<Settings> {
  const flags = command().parse().opts<Flags>();
  const tls = await readTls(flags);
  return {
    redis: flags.redis ?? {
      program: flags.redisServer.includes("/") ? resolve(flags.redisServer) : flags.redisServer,
      port: flags.redisPort,
      dataDirectory: resolve(flags.dataDir),
      maxMemoryBytes: flags.maxMemory,
      diskMarginBytes: flags.diskMargin,
    },
    host: flags.host,
    amqpPort: flags.amqpPort ?? (tls ? 5671 : 5672),
    httpPort: flags.httpPort ?? (tls ? 15671 : 15672),
    tls,
    oauth: readOAuth(flags),
    limits: readLimits(flags),
    defaultUser: readDefaultUser(),
    workers: flags.workers,
    logLevel: flags.logLevel,
  };
}
