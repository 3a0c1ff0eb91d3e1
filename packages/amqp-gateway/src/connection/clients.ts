import type { Socket } from "node:net";
import {
  AccessControl,
  type ChannelRow,
  type ClientProvider,
  type ConnectionRow,
  checkConnectionLimits,
} from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { AmqpError } from "@warrenmq/wire";
import type { GatewayLimits } from "../limits.js";
import { Connection, type Host } from "./connection.js";
import { Handshake, Hangup } from "./handshake.js";
import type { IntakeTotal } from "./intake.js";
import { TICK_MS, Transport } from "./transport.js";

/** All of a gateway's sockets, from the handshake until the last of their work is done. */
export class Clients implements ClientProvider, Host {
  isShortOfMemory: boolean = false;
  private readonly transports = new Set<Transport>();
  private readonly byName = new Map<string, Connection>();
  private readonly admitted = new Set<Connection>();
  private readonly intakeTotal: IntakeTotal = { pendingBytes: 0 };
  private readonly accessControl: AccessControl;
  private readonly ticker: NodeJS.Timeout;
  private onEmpty: (() => void) | undefined;

  constructor(
    readonly broker: Broker,
    readonly limits: GatewayLimits,
    readonly logger: Logger,
  ) {
    this.accessControl = new AccessControl(broker);
    this.accessControl.onChange(() => {
      for (const connection of this.admitted) connection.onAccessChange();
    });
    this.ticker = setInterval(() => {
      for (const transport of this.transports) transport.tick();
    }, TICK_MS);
  }

  get count(): number {
    return this.admitted.size;
  }

  async accept(socket: Socket): Promise<void> {
    const { limits, broker } = this;
    const transport = new Transport(socket, limits, this.intakeTotal);
    this.transports.add(transport);
    socket.on("close", this.forget.bind(this, transport));
    const handshake = new Handshake(transport, limits, this.accessControl);
    const timer = setTimeout(() => transport.destroy("the handshake took too long"), limits.handshakeTimeoutMs);
    let connection: Connection | undefined;
    try {
      const terms = await handshake.run();
      handshake.throwIfInterrupted();
      connection = new Connection(this, transport, terms);
      this.admitted.add(connection);
      this.byName.set(connection.name, connection);
      await checkConnectionLimits(broker, terms.access.vhost, terms.access.user);
      handshake.throwIfInterrupted();
      if (connection.isOpen) transport.send(0, { name: "connection.open-ok" });
      transport.handOver(connection, handshake.early);
    } catch (cause) {
      if (connection) this.onClosed(connection);
      const error = cause instanceof Hangup ? cause : handshake.refuse(cause);
      const facts = { connection: transport.name, reason: error.message, detail: (error.cause as Error)?.message };
      // A load balancer's probe connects and says nothing.
      if (socket.bytesRead > 0) this.logger.warn(facts, "An AMQP client did not get through the handshake");
    } finally {
      clearTimeout(timer);
    }
  }

  onClosed(connection: Connection): void {
    this.admitted.delete(connection);
    if (this.byName.get(connection.name) === connection) this.byName.delete(connection.name);
    this.checkEmpty();
  }

  setShortOfMemory(isShort: boolean): void {
    if (isShort === this.isShortOfMemory) return;
    this.isShortOfMemory = isShort;
    for (const connection of this.admitted) connection.onMemoryAlarm();
  }

  *connections(): Iterable<ConnectionRow> {
    for (const connection of this.byName.values())
      if (!connection.transport.socket.destroyed) yield connection.describe();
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
    for (const transport of this.transports) {
      if (transport.listener instanceof Handshake) transport.destroy("the broker is shutting down");
    }
    this.closeAll("broker forced connection closure with reason 'shutdown'");
    await new Promise<void>((resolve) => {
      this.onEmpty = resolve;
      this.checkEmpty();
    });
    clearInterval(this.ticker);
    this.accessControl.close();
  }

  private forget(transport: Transport): void {
    this.transports.delete(transport);
    this.checkEmpty();
  }

  private checkEmpty(): void {
    if (this.transports.size === 0 && this.admitted.size === 0) this.onEmpty?.();
  }
}
