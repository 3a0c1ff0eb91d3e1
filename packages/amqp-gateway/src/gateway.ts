import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { createServer as createTlsServer, type TlsOptions } from "node:tls";
import { reportClients } from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import type { Alarm } from "@warrenmq/redis";
import { Clients } from "./connection/clients.js";
import { completeLimits, type GatewayLimits } from "./limits.js";

/** Keep-alive finds dead peers that have turned heartbeats off. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };
/** Room for a fleet that reconnects all at once. */
const LISTEN_BACKLOG = 4096;

export interface GatewayOptions {
  readonly broker: Broker;
  readonly host: string;
  /** 0 for any free port. */
  readonly port: number;
  /** With this, the listener speaks TLS only. */
  readonly tls?: TlsOptions;
  /** Default: the broker's. */
  readonly logger?: Logger;
  readonly limits?: Partial<GatewayLimits>;
}

export interface Gateway {
  readonly port: number;
  /** Clients that have logged in. */
  readonly connectionCount: number;
  /** Stops listening, lets what clients have sent reach Redis, returns their deliveries and closes them with 320. */
  close(): Promise<void>;
}

/** Serves AMQP 0-9-1 on one port. Close it before its broker. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { broker, host, port, tls, logger = broker.logger } = options;
  const limits = completeLimits(options.limits);
  const server: Server = tls
    ? createTlsServer({ ...SOCKET_OPTIONS, handshakeTimeout: limits.handshakeTimeoutMs, ...tls })
    : createServer(SOCKET_OPTIONS);
  const clients = new Clients(broker, limits, logger);
  let closing: Promise<void> | undefined;

  server.maxConnections = limits.maxConnections;
  server.on("drop", () =>
    logger.warn({ limit: limits.maxConnections }, "Refused an AMQP client: too many connections"),
  );
  server.on("tlsClientError", (error: Error, socket: Socket) => {
    logger.warn({ reason: error.message }, "An AMQP client did not get through the TLS handshake");
    socket.destroy();
  });
  server.on(tls ? "secureConnection" : "connection", (socket: Socket) => {
    if (closing !== undefined) socket.destroy();
    else void clients.accept(socket);
  });

  const onAlarms = (alarms: Alarm[]): void =>
    clients.setShortage(alarms.find(({ type }) => type === "memory" || type === "disk")?.type);
  // Their exclusive queues are gone, and only reconnecting makes clients declare them again.
  const onSessionLost = (): void => clients.closeAll("the broker was out of touch with Redis for too long");
  const stopAlarms = broker.redis.onAlarms(onAlarms);
  const stopReporting = reportClients(broker, clients);
  onAlarms(broker.redis.alarms());
  const stopWatchingSession = broker.session.on("lost", onSessionLost);

  const close = async (): Promise<void> => {
    server.close();
    await clients.shutDown();
    stopWatchingSession();
    stopAlarms();
    stopReporting();
  };

  try {
    await stopReporting.ready;
    await once(server.listen({ host, port, backlog: LISTEN_BACKLOG }), "listening");
  } catch (error) {
    await close();
    throw error;
  }
  server.on("error", (error) => logger.error({ err: error }, "The AMQP listener could not accept a client"));

  return {
    port: (server.address() as AddressInfo).port,
    get connectionCount(): number {
      return clients.count;
    },
    close(): Promise<void> {
      closing ??= close();
      return closing;
    },
  };
}
