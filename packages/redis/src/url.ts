import { readFileSync } from "node:fs";
import { type ConnectionOptions, createSecureContext } from "node:tls";
import { WarrenError } from "@warrenmq/base";
import { readPasswordFile } from "./password-file.js";

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

export interface Login {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

/** What a Redis URL says. */
export interface Target {
  /** The nodes to ask first: Sentinels if `sentinel` is set. */
  readonly seeds: readonly Endpoint[];
  readonly login: Login;
  readonly db: number;
  readonly tls: ConnectionOptions | undefined;
  readonly sentinel: { readonly masterName: string; readonly login: Login } | undefined;
}

// The URL class takes one host only. The login ends at the last "@", so a password may hold a bare one.
const URL_PARTS = /^(rediss?)(\+sentinel)?:\/\/(?:([^/?#]*)@)?([^/?#]*)(?:\/([^?#]*))?(?:\?([^#]*))?$/i;
const HOST_AND_PORT = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i;
const TLS_OPTIONS = ["ca", "cert", "key", "servername"];
const SENTINEL_OPTIONS = ["sentinelUsername", "sentinelPassword"];
const ESCAPE_HINT = "In a password, write / ? # % as %2F %3F %23 %25.";

export function addressOf({ host, port }: Endpoint): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Where the URL leads, without its login or options. */
export function describeUrl(url: string): string {
  const { seeds, tls, sentinel, db } = parseRedisUrl(url);
  const path = [sentinel?.masterName, db].filter(Boolean).map((segment) => `/${segment}`);
  return `redis${tls ? "s" : ""}${sentinel ? "+sentinel" : ""}://${seeds.map(addressOf)}${path.join("")}`;
}

/** No refusal quotes the URL: in a malformed one, any part may be a piece of the password. */
export function parseRedisUrl(url: string): Target {
  const text = url.trim();
  if (!/^rediss?(\+sentinel)?:\/\//i.test(text)) {
    refuse("it must start with redis://, rediss://, redis+sentinel:// or rediss+sentinel://");
  }
  const [, scheme = "", viaSentinel, userInfo = "", hosts = "", path = "", search] =
    URL_PARTS.exec(text) ?? refuse(`it holds a "#". ${ESCAPE_HINT}`);
  const secure = scheme.toLowerCase() === "rediss";
  const seeds = hosts.split(",").map((host) => parseEndpoint(host, viaSentinel ? 26_379 : 6379));

  const segments = path.split("/").filter(Boolean);
  const masterName = viaSentinel && (segments.shift() ?? refuse("a Sentinel URL ends with /MASTER_NAME"));
  const db = segments.join("/") || "0";
  if (!/^\d{1,9}$/.test(db)) refuse(`the database after the host must be a number. ${ESCAPE_HINT}`);

  // A "+" in a password or a file name means itself.
  const query = new URLSearchParams(search?.replaceAll("+", "%2B"));
  for (const name of query.keys()) {
    if (TLS_OPTIONS.includes(name)) {
      if (!secure) refuse(`"${name}" is a TLS option, so the URL must start with rediss`);
    } else if (SENTINEL_OPTIONS.includes(name)) {
      if (!viaSentinel) refuse(`"${name}" needs a redis+sentinel:// URL`);
    } else {
      refuse(`it has an unknown option. The options are ${[...TLS_OPTIONS, ...SENTINEL_OPTIONS].join(", ")}.`);
    }
  }

  const [username = "", ...password] = userInfo.split(":");
  if (username && password.length === 0) refuse("write the login as USER:PASSWORD@ or :PASSWORD@");
  const sentinelLogin = {
    username: query.get("sentinelUsername") ?? undefined,
    password: query.get("sentinelPassword") ?? undefined,
  };
  const embedded = userInfo || secure || viaSentinel ? undefined : findEmbedded(seeds);
  return {
    ...(embedded ?? { seeds, login: { username: decode(username), password: decode(password.join(":")) } }),
    db: Number(db),
    tls: secure ? readTlsOptions(query) : undefined,
    sentinel: masterName ? { masterName: decode(masterName), login: sentinelLogin } : undefined,
  };
}

/** Where this account runs an embedded Redis at that address, how to log in to it. */
function findEmbedded([seed, ...others]: readonly Endpoint[]): Pick<Target, "seeds" | "login"> | undefined {
  if (!seed || others.length > 0 || !/^(127\.0\.0\.1|localhost)$/i.test(seed.host)) return undefined;
  const password = readPasswordFile(seed.port);
  // "localhost" may also mean ::1, where another account could be listening for the password.
  return password ? { seeds: [{ host: "127.0.0.1", port: seed.port }], login: { password } } : undefined;
}

function parseEndpoint(text: string, defaultPort: number): Endpoint {
  const [, ipv6, name, digits] = HOST_AND_PORT.exec(text) ?? refuse(`a host must be HOST or HOST:PORT. ${ESCAPE_HINT}`);
  const port = digits ? Number(digits) : defaultPort;
  if (port < 1 || port > 65_535) refuse("a port must be from 1 to 65535");
  return { host: (ipv6 ?? name) as string, port };
}

function readTlsOptions(query: URLSearchParams): ConnectionOptions {
  if (query.has("cert") !== query.has("key")) refuse('"cert" and "key" must be given together');
  const read = (option: string): Buffer | undefined => {
    const file = query.get(option);
    try {
      return file === null ? undefined : readFileSync(file);
    } catch (error) {
      return refuse(`the "${option}" file cannot be read: ${(error as Error).message}`);
    }
  };
  const files = { ca: read("ca"), cert: read("cert"), key: read("key") };
  try {
    if (files.cert) createSecureContext(files);
  } catch (error) {
    refuse(`the "cert" and "key" files must be a certificate and its key, in PEM: ${(error as Error).message}`);
  }
  return { ...files, servername: query.get("servername") ?? undefined };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return refuse(`it holds a stray "%". ${ESCAPE_HINT}`);
  }
}

function refuse(reason: string): never {
  throw new WarrenError("invalid_argument", `The Redis URL is not valid: ${reason}`);
}
