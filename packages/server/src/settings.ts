import { readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { VERSION, WarrenError } from "@warrenmq/base";
import { Command, InvalidArgumentError, Option } from "commander";
import type { EmbeddedRedisSettings } from "./embedded/embedded-redis.js";

export interface TlsSettings {
  readonly cert: string;
  readonly key: string;
}

export interface Settings {
  /** The URL of a running Redis, or how to run our own. */
  readonly redis: string | EmbeddedRedisSettings;
  readonly host: string;
  readonly amqpPort: number;
  readonly httpPort: number;
  readonly tls: TlsSettings | undefined;
  readonly defaultUser: { readonly user: string; readonly password: string } | undefined;
  readonly workers: number;
  readonly logLevel: string;
}

interface Flags {
  redis?: string;
  redisPort: number;
  redisServer: string;
  dataDir: string;
  maxMemory: number;
  diskMargin?: number;
  host: string;
  amqpPort?: number;
  httpPort?: number;
  tlsCert?: string;
  tlsKey?: string;
  workers: number;
  logLevel: string;
}

const MIN_MEMORY_BYTES = 16 * 2 ** 20;
const MAX_WORKERS = 64;

const integer = (min: number, max: number) => (text: string) => {
  if (/^\s*\d+\s*$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
};
const port = integer(0, 65_535);

/** An empty variable is usually a template that was not filled in; as a host it would mean every interface. */
function nonEmpty(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("Give a value, or leave the setting out.");
  return text.trim();
}

function size(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/.exec(text.trim().toLowerCase()) ?? [];
  const bytes = Math.floor(Number(amount) * 1024 ** ["", "k", "m", "g", "t"].indexOf(unit));
  if (bytes >= MIN_MEMORY_BYTES && Number.isSafeInteger(bytes)) return bytes;
  throw new InvalidArgumentError("Give a size of at least 16mb, such as 512mb or 4gb.");
}

/** Half, because rewriting the append-only file forks Redis, which can double its memory for a while. */
const defaultMaxMemory = (): number => Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2);

function option(flags: string, description: string, parse: (text: string) => unknown = nonEmpty): Option {
  const created = new Option(flags, description).argParser(parse);
  return created.env(`WARREN_${created.name().toUpperCase().replaceAll("-", "_")}`);
}

function command(): Command {
  return new Command("warren")
    .description("A message broker with RabbitMQ's semantics, stored in Redis streams.")
    .version(VERSION)
    .optionsGroup("Storage:")
    .addOption(option("--redis <url>", "use this Redis, Sentinel or Cluster instead of running one"))
    .addOption(option("--data-dir <dir>", "where the embedded Redis keeps its files").default("warren-data"))
    .addOption(option("--redis-port <port>", "the embedded Redis's port, on loopback", port).default(6380))
    .addOption(
      option("--max-memory <size>", "the embedded Redis's memory limit", size).default(
        defaultMaxMemory(),
        "half of the memory",
      ),
    )
    .addOption(option("--disk-margin <size>", "free disk to keep besides twice the data (default: up to 256mb)", size))
    .addOption(
      option("--redis-server <program>", "the program to embed, such as valkey-server").default("redis-server"),
    )
    .optionsGroup("Listeners:")
    .addOption(option("--host <address>", "where AMQP and HTTP listen; 0.0.0.0 is everywhere").default("127.0.0.1"))
    .addOption(option("--amqp-port <port>", "5672, or 5671 with TLS; 0 takes a free one", port))
    .addOption(option("--http-port <port>", "15672, or 15671 with TLS; 0 takes a free one", port))
    .addOption(option("--tls-cert <file>", "a PEM certificate chain; AMQP and HTTP then speak only TLS"))
    .addOption(option("--tls-key <file>", "its PEM private key"))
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
}

function readTls({ tlsCert, tlsKey }: Flags): TlsSettings | undefined {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined) {
    throw new WarrenError("invalid_argument", "TLS needs both --tls-cert and --tls-key");
  }
  try {
    const tls = { cert: readFileSync(tlsCert, "utf8"), key: readFileSync(tlsKey, "utf8") };
    if (tls.cert === "" || tls.key === "") throw new Error("a file is empty");
    createSecureContext(tls);
    return tls;
  } catch (cause) {
    throw new WarrenError(
      "invalid_argument",
      `--tls-cert ${tlsCert} and --tls-key ${tlsKey} must be a PEM certificate and its unencrypted key (${(cause as Error).message})`,
    );
  }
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
export function readSettings(): Settings {
  const flags = command().parse().opts<Flags>();
  const tls = readTls(flags);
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
    defaultUser: readDefaultUser(),
    workers: flags.workers,
    logLevel: flags.logLevel,
  };
}
