import { type ConnectionRow, tableToJson, type VhostAccess } from "@warrenmq/admin";
import { type Logger, randomToken } from "@warrenmq/base";
import type { Broker, Vhost } from "@warrenmq/core";
import {
  AmqpError,
  decodeMethod,
  FRAME_BODY,
  FRAME_HEARTBEAT,
  FRAME_METHOD,
  type Method,
  type MethodName,
  textOf,
} from "@warrenmq/wire";
import { Channel } from "../channel/channel.js";
import type { Client } from "../channel/context.js";
import type { GatewayLimits } from "../limits.js";
import { ExclusiveQueues } from "./exclusive-queues.js";
import { hasCapability, type Terms } from "./handshake.js";
import type { Transport, TransportListener } from "./transport.js";

/** What a connection knows of its gateway. */
export interface Host {
  readonly broker: Broker;
  readonly logger: Logger;
  readonly limits: GatewayLimits;
  /** Whether Redis is too full to take messages. */
  readonly isShortOfMemory: boolean;
  onClosed(connection: Connection): void;
}

/**
 * A logged-in client: hands frames to its channels, and closes in good order.
 *
 * However it ends, it stops taking requests, runs those it has, returns its deliveries and deletes its exclusive
 * queues, and only then says its last word. A client that asked to close is waited for as long as it stays; otherwise
 * what Redis has not taken within the drain timeout is dropped, none of it confirmed.
 */
export class Connection implements Client, TransportListener {
  readonly id: string;
  readonly name: string;
  readonly broker: Broker;
  readonly logger: Logger;
  readonly limits: GatewayLimits;
  readonly access: VhostAccess;
  readonly vhost: Vhost;
  readonly exclusiveQueues: ExclusiveQueues;
  readonly channels = new Map<number, Channel>();
  isOpen: boolean = true;

  private readonly connectedAt: number = Date.now();
  private isBlocked: boolean = false;
  private lastWord: Method<"connection.close" | "connection.close-ok"> | undefined;
  private isFinished: boolean = false;
  private drainTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly host: Host,
    readonly transport: Transport,
    private readonly terms: Terms,
  ) {
    this.name = transport.name;
    this.id = `${this.name} #${randomToken()}`;
    this.broker = host.broker;
    this.logger = host.logger;
    this.limits = host.limits;
    this.access = terms.access;
    this.vhost = host.broker.vhost(terms.access.vhost);
    this.exclusiveQueues = new ExclusiveQueues(this.vhost, this.id);
  }

  get product(): string | undefined {
    return textOf(this.terms.clientProperties.get("product"));
  }

  supports(capability: string): boolean {
    return hasCapability(this.terms.clientProperties, capability);
  }

  onFrame(type: number, number: number, bytes: Buffer, start: number, end: number): void {
    if (number === 0) {
      if (type === FRAME_METHOD) this.onMethod(decodeMethod(bytes, start, end));
      else if (type !== FRAME_HEARTBEAT && this.isOpen) throw unexpectedFrame(type, number);
      return;
    }
    if (!this.isOpen) return;
    if (type < FRAME_METHOD || type > FRAME_BODY) throw unexpectedFrame(type, number);
    const channel = this.channels.get(number);
    if (channel) channel.onFrame(type, bytes, start, end);
    else if (type === FRAME_METHOD) this.openChannel(number, decodeMethod(bytes, start, end));
    else throw unexpectedFrame(type, number);
  }

  onGarbage(error: unknown): void {
    this.fail(error);
  }

  onDrain(): void {
    for (const [number, channel] of [...this.channels]) {
      if (this.transport.congested) return;
      // It goes to the back, so that one busy channel cannot keep the socket to itself.
      this.channels.delete(number);
      this.channels.set(number, channel);
      channel.resume();
    }
  }

  onDisconnect(reason: string): void {
    if (this.isOpen) this.logger.warn({ connection: this.name, reason }, "An AMQP connection was lost");
    this.limitDrain();
    this.close();
  }

  onPublish(): void {
    if (this.host.isShortOfMemory) this.setBlocked(true);
  }

  onMemoryAlarm(): void {
    this.setBlocked(this.host.isShortOfMemory && [...this.channels.values()].some((channel) => channel.isPublishing));
  }

  onAccessChange(): void {
    const { revoked } = this.access;
    if (revoked) this.fail(new AmqpError("CONNECTION_FORCED", revoked));
    else for (const channel of this.channels.values()) channel.checkAccess();
  }

  onChannelClosed(number: number): void {
    this.channels.delete(number);
  }

  fail(cause: unknown, method?: MethodName): void {
    const error = AmqpError.from(cause);
    if (this.isFinished || this.lastWord?.name === "connection.close") return;
    this.limitDrain();
    const isForced = error.reply === "CONNECTION_FORCED";
    // A client that has asked to close is told only of what may have cost it a message.
    if (isForced && !this.isOpen) return;
    const facts = { connection: this.name, method, reason: error.message };
    if (error.reply === "INTERNAL_ERROR")
      this.logger.error({ ...facts, err: error.cause }, "Closing an AMQP connection");
    else this.logger[isForced ? "info" : "warn"](facts, "Closing an AMQP connection");
    this.lastWord = { name: "connection.close", ...error.closeArguments(method) };
    this.close();
  }

  describe(): ConnectionRow {
    const { name, access, terms } = this;
    const alarmState = this.isBlocked ? "blocked" : "blocking";
    const openState = this.host.isShortOfMemory ? alarmState : "running";
    return {
      name,
      vhost: access.vhost,
      user: access.user,
      protocol: "AMQP 0-9-1",
      state: this.isOpen ? openState : "closing",
      connected_at: this.connectedAt,
      channels: this.channels.size,
      client_properties: tableToJson(terms.clientProperties),
      auth_mechanism: terms.mechanism,
      channel_max: terms.channelMax,
      ...this.transport.describe(),
    };
  }

  private onMethod(method: Method): void {
    const { transport } = this;
    if (method.name === "connection.close") {
      this.lastWord ??= { name: "connection.close-ok" };
      if (this.isFinished) transport.end({ name: "connection.close-ok" });
      else this.close();
    } else if (!this.isOpen) {
      if (method.name === "connection.close-ok" && this.isFinished) transport.end();
    } else if (method.name === "connection.update-secret") {
      // Passwords do not expire, so there is nothing to renew.
      transport.send(0, { name: "connection.update-secret-ok" });
    } else {
      this.fail(new AmqpError("CHANNEL_ERROR", "unexpected method in connection state running"), method.name);
    }
  }

  private openChannel(number: number, { name }: Method): void {
    const { channelMax } = this.terms;
    // When both sides close a channel at once, the client's answer comes after the channel has gone.
    if (name === "channel.close-ok") return;
    if (name !== "channel.open") {
      this.fail(new AmqpError("CHANNEL_ERROR", "expected 'channel.open'"), name);
    } else if (this.channels.size >= channelMax) {
      const detail = `number of channels opened (${this.channels.size}) has reached the negotiated channel_max`;
      this.fail(new AmqpError("NOT_ALLOWED", `${detail} (${channelMax})`));
    } else {
      const channel = new Channel(number, this);
      this.channels.set(number, channel);
      channel.open();
    }
  }

  private setBlocked(isBlocked: boolean): void {
    if (isBlocked === this.isBlocked) return;
    this.isBlocked = isBlocked;
    if (!this.isOpen || !this.supports("connection.blocked")) return;
    this.transport.send(
      0,
      isBlocked ? { name: "connection.blocked", reason: "low on memory" } : { name: "connection.unblocked" },
    );
  }

  private close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    void Promise.all(Array.from(this.channels.values(), (channel) => channel.finish()))
      .then(() => this.exclusiveQueues.deleteAll())
      .then(() => this.finish());
  }

  private limitDrain(): void {
    if (this.isFinished) return;
    this.drainTimer ??= setTimeout(() => {
      this.logger.warn({ connection: this.name }, "Redis did not take a closing connection's last requests in time");
      // A close-ok would say that everything has landed.
      if (this.lastWord?.name === "connection.close-ok") this.lastWord = undefined;
      for (const channel of this.channels.values()) channel.abort();
      this.finish();
    }, this.limits.drainTimeoutMs);
  }

  private finish(): void {
    if (this.isFinished) return;
    this.isFinished = true;
    clearTimeout(this.drainTimer);
    this.host.onClosed(this);
    if (this.lastWord?.name === "connection.close") this.transport.sendLast(this.lastWord);
    else this.transport.end(this.lastWord);
  }
}

function unexpectedFrame(type: number, channel: number): AmqpError {
  const isKnown = type === FRAME_HEARTBEAT || (type >= FRAME_METHOD && type <= FRAME_BODY);
  return new AmqpError(isKnown ? "UNEXPECTED_FRAME" : "FRAME_ERROR", `a frame of type ${type} on channel ${channel}`);
}
