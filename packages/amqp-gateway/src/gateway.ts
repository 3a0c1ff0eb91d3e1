import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { type SecureContextOptions, type TLSSocket, Server as TlsServer } from "node:tls";
import { followTracing, reportClients, type TokenVerifier } from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import type { Alarm } from "@warrenmq/redis";
import type { CertificateName } from "./connection/certificate.js";
import { AmqpClients } from "./connection/clients.js";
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
  readonly tls?: SecureContextOptions;
  /** With this, clients' certificates are checked against `tls.ca`, and can log in with EXTERNAL. */
  readonly clientCertificates?: { readonly required: boolean; readonly loginFrom: CertificateName };
  /** With this, an OAuth 2 token can stand in for a password. */
  readonly tokens?: TokenVerifier;
  /** Default: the broker's. */
  readonly logger?: Logger;
  readonly limits?: Partial<GatewayLimits>;
}

export interface Gateway {
  readonly port: number;
  /** Clients that have logged in. */
  readonly connectionCount: number;
  /** For the connections to come. */
  replaceTls(tls: SecureContextOptions): void;
  /** Stops listening, lets what clients have sent reach Redis, returns their deliveries and closes them with 320. */
  close(): Promise<void>;
}

/** Node would refuse these by itself, but without a word in the log. A bad certificate is never taken for none. */
function certificateFault(socket: TLSSocket, isRequired: boolean): string | undefined {
  if (!socket.getPeerX509Certificate()) return isRequired ? "it has no certificate" : undefined;
  return socket.authorized ? undefined : `its certificate is refused: ${socket.authorizationError}`;
}

/** Serves AMQP 0-9-1 on one port. Close it before its broker. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { broker, host, port, tls, clientCertificates, logger = broker.logger } = options;
  const limits = completeLimits(options.limits);
  const tlsHandshake = {
    handshakeTimeout: limits.handshakeTimeoutMs,
    requestCert: clientCertificates !== undefined,
    rejectUnauthorized: false,
  };
  const server: Server = tls
    ? new TlsServer({ ...SOCKET_OPTIONS, ...tlsHandshake, ...tls })
    : createServer(SOCKET_OPTIONS);
  const clients = new AmqpClients(broker, limits, logger, options);
  let closing: Promise<void> | undefined;

  server.maxConnections = limits.maxConnections;
  server.on("drop", () =>
    logger.warn({ limit: limits.maxConnections }, "Refused an AMQP client: too many connections"),
  );
  const refuseTls = (reason: string, socket: Socket): void => {
    logger.warn({ peer: socket.remoteAddress, reason }, "An AMQP client did not get through the TLS handshake");
    socket.destroy();
  };
  server.on("tlsClientError", (error: Error, socket: Socket) => refuseTls(error.message, socket));
  server.on(tls ? "secureConnection" : "connection", (socket: Socket) => {
    const fault = clientCertificates && certificateFault(socket as TLSSocket, clientCertificates.required);
    if (fault) refuseTls(fault, socket);
    else if (closing !== undefined) socket.destroy();
    else void clients.accept(socket);
  });

  const onAlarms = (alarms: Alarm[]): void =>
    clients.setShortage(alarms.find(({ type }) => type === "memory" || type === "disk")?.type);
  // Their exclusive queues are gone, and only reconnecting makes clients declare them again.
  const onSessionLost = (): void => clients.closeAll("the broker was out of touch with Redis for too long");
  const stopAlarms = broker.redis.onAlarms(onAlarms);
  const stopReporting = reportClients(broker, clients);
  const stopFollowingTracing = followTracing(broker);
  onAlarms(broker.redis.alarms());
  const stopWatchingSession = broker.session.on("lost", onSessionLost);

  const close = async (): Promise<void> => {
    server.close();
    await clients.shutDown();
    stopWatchingSession();
    stopAlarms();
    stopReporting();
    stopFollowingTracing();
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
    replaceTls: (next) => (server as TlsServer).setSecureContext(next),
    close(): Promise<void> {
      closing ??= close();
      return closing;
    },
  };
}
