import { setFlagsFromString } from "node:v8";
import { startGateway } from "@warrenmq/amqp-gateway";
import type { Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import type { Part } from "./lifecycle.js";
import { JwtVerifier } from "./oauth.js";
import { listening } from "./ports.js";
import type { Settings } from "./settings/settings.js";
import { parseTlsFiles, reloadTls } from "./tls.js";

export type AmqpSettings = Pick<Settings, "host" | "amqpPort" | "tls" | "oauth" | "limits">;

export interface AmqpListener extends Part {
  readonly port: number;
}

export async function serveAmqp(broker: Broker, settings: AmqpSettings, logger: Logger): Promise<AmqpListener> {
  // Otherwise every 64 MB of buffers sets off a full collection, which doubles what a body of 8 to 30 kB costs.
  setFlagsFromString("--external-memory-accounted-in-global-limit");
  const { host, amqpPort: port, tls, oauth, limits } = settings;
  const starting = startGateway({
    broker,
    host,
    port,
    tls: tls && parseTlsFiles(tls),
    clientCertificates: tls?.paths.ca
      ? { required: tls.requiresClientCertificate, loginFrom: tls.loginFrom }
      : undefined,
    tokens: oauth && new JwtVerifier(oauth, logger),
    limits,
    logger,
  });
  const gateway = await listening("--amqp-port", host, port, starting);
  const reloading = tls && reloadTls(tls, "amqp", gateway.replaceTls, logger);
  return {
    port: gateway.port,
    async close(): Promise<void> {
      await reloading?.close();
      await gateway.close();
    },
  };
}
