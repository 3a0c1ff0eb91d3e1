import { Admin } from "@warrenmq/admin";
import { startBullMq } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import { startManagement } from "@warrenmq/management";
import type { Logger } from "pino";
import { serveAmqp } from "./amqp.js";
import { startEmbeddedRedis } from "./embedded/embedded-redis.js";
import type { Parts } from "./lifecycle.js";
import { JwtVerifier } from "./oauth.js";
import { hostAndPort, listening } from "./ports.js";
import type { Settings } from "./settings/settings.js";
import { parseTlsFiles, reloadTls, type TlsContents } from "./tls.js";
import { startWorkers } from "./workers.js";

export interface Addresses {
  readonly amqp: string;
  readonly http: string;
  readonly redis: string;
  /** Only for the embedded Redis. */
  readonly redisPid: number | undefined;
}

/** Everything between the scheme and the last `@` is a login, and a query can hold a Sentinel's. */
const withoutSecrets = (url: string): string => url.replace(/\/\/.*@/, "//").replace(/\?.*/, "");

/** HTTP asks for no client certificate. */
const forHttp = ({ cert, key }: TlsContents): TlsContents => ({ cert, key });

/** Starts the parts of a server, each after those that it needs. */
export async function startServer(settings: Settings, parts: Parts, logger: Logger): Promise<Addresses> {
  const { host, amqpPort, httpPort, tls, oauth, limits, workers, logLevel } = settings;

  const redis =
    typeof settings.redis === "string"
      ? { url: settings.redis, pid: undefined, diskRoom: undefined }
      : parts.add(await startEmbeddedRedis(settings.redis, logger));
  const broker = parts.add(await Broker.open(redis.url, { role: "server", logger }));
  await new Admin(broker).users.seedDefault(settings.defaultUser);
  parts.add(startBullMq({ broker, logger }));

  const amqp =
    workers === 1
      ? await serveAmqp(broker, settings, logger)
      : await startWorkers(workers, { redisUrl: redis.url, host, amqpPort, tls, oauth, limits, logLevel }, logger);
  const listeners = [{ protocol: tls ? "amqp/ssl" : "amqp", host, port: amqp.port } as const];
  const management = startManagement({
    broker,
    host,
    port: httpPort,
    tls: tls && forHttp(parseTlsFiles(tls)),
    tokens: oauth && new JwtVerifier(oauth, logger),
    listeners,
    logger,
    diskRoom: redis.diskRoom,
  });
  const http = parts.add(await listening("--http-port", host, httpPort, management));
  if (tls) parts.add(reloadTls(tls, "http", (contents) => http.replaceTls(forHttp(contents)), logger));
  // HTTP outlives AMQP, so that a load balancer hears "not ready" while the clients drain.
  parts.add(amqp);
  parts.add({ close: () => http.drain() });

  const secure = tls ? "s" : "";
  return {
    amqp: `amqp${secure}://${hostAndPort(host, amqp.port)}`,
    http: `http${secure}://${hostAndPort(host, http.port)}`,
    redis: withoutSecrets(redis.url),
    redisPid: redis.pid,
  };
}
