import { type AccessControl, type ConnectionRow, tableToJson, type VhostAccess } from "@warrenmq/admin";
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
import type { Firehose } from "../firehose.js";
import type { GatewayLimits } from "../limits.js";
import type { AmqpSocket, SocketListener } from "./amqp-socket.js";
import { ExclusiveQueues } from "./exclusive-queues.js";
import { hasCapability, type Negotiated } from "./handshake.js";
import { TokenRenewal } from "./token-renewal.js";

const MAX_ANSWERED_CLOSES = 1024;

/** What a connection knows of its gateway. */
export interface GatewayContext {
  readonly broker: Broker;
  readonly logger: Logger;
  readonly limits: GatewayLimits;
  readonly accessControl: AccessControl;
  /** The resource for lack of which publishers are blocked. */
  readonly shortage: string | undefined;
  /** Undefined while the vhost is not traced. */
  firehoseOf(vhost: Vhost): Firehose | undefined;
  onClosed(connection: AmqpConnection): void;
}

/**
 * A logged-in client: hands frames to its channels, and closes in good order.
 *
 * However it ends, it stops taking requests, runs those it has, returns its deliveries and deletes its exclusive
 * queues, and only then sends its close or close-ok. A client that asked to close is waited for as long as it stays; otherwise
 * what Redis has not taken within the drain timeout is dropped, none of it confirmed.
 */
export class AmqpConnection implements Client, SocketListener {
  readonly id: string;
  readonly name: string;
  readonly broker: Broker;
  readonly logger: Logger;
  readonly limits: GatewayLimits;
  readonly vhost: Vhost;
  readonly exclusiveQueues: ExclusiveQueues;
  readonly channels = new Map<number, Channel>();
  /** A new token replaces it. */
  access: VhostAccess;
  firehose: Firehose | undefined;
  isOpen: boolean = true;

  private readonly tokenRenewal: TokenRenewal | undefined;
  private readonly connectedAt: number = Date.now();
  private isBlocked: boolean = false;
  /** Why the broker is closing it, if it is. */
  private closeMethod: Method<"connection.close"> | undefined;
  /** Each of a client's threads may send its own. */
  private unansweredCloses: number = 0;
  private isFinished: boolean = false;
  private drainTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly gateway: GatewayContext,
    readonly socket: AmqpSocket,
    private readonly negotiated: Negotiated,
  ) {
    this.name = socket.name;
    this.id = `${this.name} #${randomToken()}`;
    this.broker = gateway.broker;
    this.logger = gateway.logger;
    this.limits = gateway.limits;
    this.access = negotiated.access;
    this.vhost = gateway.broker.vhost(negotiated.access.vhost);
    this.exclusiveQueues = new ExclusiveQueues(this.vhost, this.id);
    this.firehose = gateway.firehoseOf(this.vhost);
    this.tokenRenewal = this.access.identity.token && new TokenRenewal(this, gateway.accessControl);
  }

  get product(): string | undefined {
    return textOf(this.negotiated.clientProperties.get("product"));
  }

  supports(capability: string): boolean {
    return hasCapability(this.negotiated.clientProperties, capability);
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
      if (this.socket.congested) return;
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
    if (this.gateway.shortage) this.setBlocked(true);
  }

  onResourceAlarm(): void {
    this.setBlocked(
      this.gateway.shortage !== undefined && [...this.channels.values()].some((channel) => channel.isPublishing),
    );
  }

  onAccessChange(): void {
    this.firehose = this.gateway.firehoseOf(this.vhost);
    const { revoked } = this.access;
    if (revoked) this.fail(new AmqpError("CONNECTION_FORCED", revoked));
    else for (const channel of this.channels.values()) channel.checkAccess();
  }

  onChannelClosed(number: number): void {
    this.channels.delete(number);
  }

  fail(cause: unknown, method?: MethodName): void {
    const error = AmqpError.from(cause);
    if (this.isFinished || this.closeMethod) return;
    this.limitDrain();
    const isForced = error.reply === "CONNECTION_FORCED";
    // A client that has asked to close is told only of what may have cost it a message.
    if (isForced && !this.isOpen) return;
    const facts = { connection: this.name, method, reason: error.message };
    if (error.reply === "INTERNAL_ERROR")
      this.logger.error({ ...facts, err: error.cause }, "Closing an AMQP connection");
    else this.logger[isForced ? "info" : "warn"](facts, "Closing an AMQP connection");
    this.closeMethod = { name: "connection.close", ...error.closeArguments(method) };
    this.close();
  }

  describe(): ConnectionRow {
    const { name, access, negotiated } = this;
    const alarmState = this.isBlocked ? "blocked" : "blocking";
    const openState = this.gateway.shortage ? alarmState : "running";
    return {
      name,
      vhost: access.vhost,
      user: access.user,
      protocol: "AMQP 0-9-1",
      state: this.isOpen ? openState : "closing",
      connected_at: this.connectedAt,
      channels: this.channels.size,
      client_properties: tableToJson(negotiated.clientProperties),
      auth_mechanism: negotiated.mechanism,
      channel_max: negotiated.channelMax,
      ...this.socket.describe(),
    };
  }

  private onMethod(method: Method): void {
    const { socket } = this;
    if (method.name === "connection.close") {
      this.unansweredCloses = Math.min(this.unansweredCloses + 1, MAX_ANSWERED_CLOSES);
      if (this.isFinished) this.answerCloses();
      else this.close();
    } else if (!this.isOpen) {
      if (method.name === "connection.close-ok" && this.isFinished) socket.end();
    } else if (method.name === "connection.update-secret") {
      if (this.tokenRenewal) this.tokenRenewal.update(method.newSecret);
      // Passwords do not expire, so there is nothing to renew.
      else socket.send(0, { name: "connection.update-secret-ok" });
    } else {
      this.fail(new AmqpError("CHANNEL_ERROR", "unexpected method in connection state running"), method.name);
    }
  }

  private openChannel(number: number, { name }: Method): void {
    const { channelMax } = this.negotiated;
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
    this.socket.send(
      0,
      isBlocked
        ? { name: "connection.blocked", reason: `low on ${this.gateway.shortage}` }
        : { name: "connection.unblocked" },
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
      this.unansweredCloses = 0;
      for (const channel of this.channels.values()) channel.abort();
      this.finish();
    }, this.limits.drainTimeoutMs);
  }

  private finish(): void {
    if (this.isFinished) return;
    this.isFinished = true;
    clearTimeout(this.drainTimer);
    this.gateway.onClosed(this);
    if (this.closeMethod) this.socket.sendLast(this.closeMethod);
    else if (this.unansweredCloses > 0) this.answerCloses();
    else this.socket.end();
  }

  /** It is for the client to hang up, since another of its threads may still be writing. */
  private answerCloses(): void {
    for (; this.unansweredCloses > 0; this.unansweredCloses--) this.socket.sendLast({ name: "connection.close-ok" });
  }
}

function unexpectedFrame(type: number, channel: number): AmqpError {
  const isKnown = type === FRAME_HEARTBEAT || (type >= FRAME_METHOD && type <= FRAME_BODY);
  return new AmqpError(isKnown ? "UNEXPECTED_FRAME" : "FRAME_ERROR", `a frame of type ${type} on channel ${channel}`);
}
