import type { Socket } from "node:net";
import {
  AccessControl,
  type ChannelRow,
  type ClientProvider,
  type ConnectionRow,
  checkConnectionLimits,
  clusterNameIn,
  isTracing,
} from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import { type Broker, EVENT, type Vhost } from "@warrenmq/core";
import { AmqpError } from "@warrenmq/wire";
import { Firehose } from "../firehose.js";
import type { GatewayOptions } from "../gateway.js";
import type { GatewayLimits } from "../limits.js";
import { AmqpConnection, type GatewayContext } from "./amqp-connection.js";
import { AmqpSocket, TICK_MS } from "./amqp-socket.js";
import { Handshake, Hangup } from "./handshake.js";
import type { TotalRequestMemory } from "./request-memory.js";
import { Sasl } from "./sasl.js";

/** All of a gateway's sockets, from the handshake until the last of their work is done. */
export class AmqpClients implements ClientProvider, GatewayContext {
  readonly accessControl: AccessControl;
  shortage: string | undefined;
  private readonly sockets = new Set<AmqpSocket>();
  private readonly byName = new Map<string, AmqpConnection>();
  private readonly admitted = new Set<AmqpConnection>();
  private readonly totalRequestMemory: TotalRequestMemory = { pendingBytes: 0 };
  private readonly firehoses = new Map<Vhost, Firehose>();
  private readonly sasl: Sasl;
  private readonly ticker: NodeJS.Timeout;
  private onEmpty: (() => void) | undefined;

  constructor(
    readonly broker: Broker,
    readonly limits: GatewayLimits,
    readonly logger: Logger,
    { tokens, clientCertificates }: Pick<GatewayOptions, "tokens" | "clientCertificates">,
  ) {
    this.accessControl = new AccessControl(broker, tokens);
    this.sasl = new Sasl(this.accessControl, clientCertificates?.loginFrom);
    this.accessControl.onChange(() => {
      for (const connection of this.admitted) connection.onAccessChange();
    });
    this.ticker = setInterval(() => {
      for (const socket of this.sockets) socket.tick();
    }, TICK_MS);
  }

  get count(): number {
    return this.admitted.size;
  }

  async accept(raw: Socket): Promise<void> {
    const { limits, broker } = this;
    const socket = new AmqpSocket(raw, limits, this.totalRequestMemory);
    this.sockets.add(socket);
    raw.on("close", this.forget.bind(this, socket));
    const handshake = new Handshake(socket, limits, this.accessControl, this.sasl, clusterNameIn(broker.system));
    const timer = setTimeout(() => socket.destroy("the handshake took too long"), limits.handshakeTimeoutMs);
    let connection: AmqpConnection | undefined;
    try {
      const negotiated = await handshake.run();
      handshake.throwIfInterrupted();
      connection = new AmqpConnection(this, socket, negotiated);
      this.admitted.add(connection);
      connection.vhost.traffic.count(EVENT.connection_created);
      this.byName.set(connection.name, connection);
      await checkConnectionLimits(broker, negotiated.access.vhost, negotiated.access.user);
      handshake.throwIfInterrupted();
      if (connection.isOpen) socket.send(0, { name: "connection.open-ok" });
      socket.handOver(connection, handshake.early);
    } catch (cause) {
      if (connection) this.onClosed(connection);
      const error = cause instanceof Hangup ? cause : handshake.refuse(cause);
      const facts = { connection: socket.name, reason: error.message, detail: (error.cause as Error)?.message };
      // A load balancer's probe connects and says nothing.
      if (raw.bytesRead > 0) this.logger.warn(facts, "An AMQP client did not get through the handshake");
    } finally {
      clearTimeout(timer);
    }
  }

  firehoseOf(vhost: Vhost): Firehose | undefined {
    if (!isTracing(this.broker, vhost.name)) this.firehoses.delete(vhost);
    else if (!this.firehoses.has(vhost)) this.firehoses.set(vhost, new Firehose(vhost, this));
    return this.firehoses.get(vhost);
  }

  onClosed(connection: AmqpConnection): void {
    if (this.admitted.delete(connection)) connection.vhost.traffic.count(EVENT.connection_closed);
    if (this.byName.get(connection.name) === connection) this.byName.delete(connection.name);
    this.checkEmpty();
  }

  setShortage(resource: string | undefined): void {
    if (resource === this.shortage) return;
    this.shortage = resource;
    for (const connection of this.admitted) connection.onResourceAlarm();
  }

  *connections(): Iterable<ConnectionRow> {
    for (const connection of this.byName.values()) if (!connection.socket.raw.destroyed) yield connection.describe();
  }

  *channels(): Iterable<ChannelRow> {
    for (const { channels, isOpen } of this.byName.values()) {
      if (isOpen) for (const channel of channels.values()) yield channel.describe();
    }
  }

  close(connectionName: string, reason: string): void {
    this.byName.get(connectionName)?.fail(new AmqpError("CONNECTION_FORCED", reason));
  }

  closeAll(reason: string): void {
    for (const connection of this.admitted) connection.fail(new AmqpError("CONNECTION_FORCED", reason));
  }

  /** No socket may be accepted afterwards. */
  async shutDown(): Promise<void> {
    for (const socket of this.sockets) {
      if (socket.listener instanceof Handshake) socket.destroy("the broker is shutting down");
    }
    this.closeAll("broker forced connection closure with reason 'shutdown'");
    await new Promise<void>((resolve) => {
      this.onEmpty = resolve;
      this.checkEmpty();
    });
    clearInterval(this.ticker);
    this.accessControl.close();
  }

  private forget(socket: AmqpSocket): void {
    this.sockets.delete(socket);
    this.checkEmpty();
  }

  private checkEmpty(): void {
    if (this.sockets.size === 0 && this.admitted.size === 0) this.onEmpty?.();
  }
}
