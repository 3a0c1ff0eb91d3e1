import { startGateway } from "@warrenmq/amqp-gateway";
import type { Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import type { Part } from "./lifecycle.js";
import { listening } from "./ports.js";
import type { Settings } from "./settings.js";

export type AmqpSettings = Pick<Settings, "host" | "amqpPort" | "tls">;

export interface AmqpListener extends Part {
  readonly port: number;
}

export function serveAmqp(broker: Broker, settings: AmqpSettings, logger: Logger): Promise<AmqpListener> {
  const { host, amqpPort: port, tls } = settings;
  return listening("--amqp-port", host, port, startGateway({ broker, host, port, tls, logger }));
}
