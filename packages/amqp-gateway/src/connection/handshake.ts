import type { AccessControl, VhostAccess } from "@warrenmq/admin";
import { hasCode, RABBITMQ_VERSION, VERSION } from "@warrenmq/base";
import {
  AmqpError,
  decodeMethod,
  type FieldTable,
  FRAME_HEARTBEAT,
  FRAME_METHOD,
  type Method,
  type MethodName,
  MIN_FRAME_MAX,
  tableFromPlain,
} from "@warrenmq/wire";
import type { GatewayLimits } from "../limits.js";
import type { AmqpSocket, SocketListener } from "./amqp-socket.js";
import type { Sasl } from "./sasl.js";

const CAPABILITIES = [
  "publisher_confirms",
  "exchange_exchange_bindings",
  "basic.nack",
  "consumer_cancel_notify",
  "connection.blocked",
  "consumer_priorities",
  "authentication_failure_close",
  "per_consumer_qos",
  "direct_reply_to",
];

const startOf = (clusterName: string, mechanisms: Buffer): Method<"connection.start"> => ({
  name: "connection.start",
  major: 0,
  minor: 9,
  serverProperties: tableFromPlain({
    capabilities: Object.fromEntries(CAPABILITIES.map((name) => [name, true])),
    cluster_name: clusterName,
    platform: "Node.js",
    product: "Warren",
    // Clients switch features on this, by RabbitMQ's numbering.
    version: RABBITMQ_VERSION,
    warren_version: VERSION,
  }),
  mechanisms,
  locales: Buffer.from("en_US"),
});

/** How many frames a client may send ahead of the broker's answers. */
const MOST_EARLY_FRAMES = 32;

/** What the handshake settles. */
export interface Negotiated {
  readonly access: VhostAccess;
  readonly clientProperties: FieldTable;
  readonly mechanism: string;
  readonly channelMax: number;
}

export function hasCapability(clientProperties: FieldTable, name: string): boolean {
  const capabilities = clientProperties.get("capabilities");
  return capabilities?.type === "table" && capabilities.value.get(name)?.value === true;
}

/** The socket closed. */
export class Hangup extends Error {}

/** Takes a new socket from the protocol header to connection.open, which it leaves for the caller to answer. */
export class Handshake implements SocketListener {
  /** Frames that came before they were asked for. */
  readonly early: Parameters<SocketListener["onFrame"]>[] = [];
  /** The method being answered. */
  private current: MethodName | undefined;
  private wantsRefusalExplained: boolean = true;
  private interruption: unknown;
  private wake: (() => void) | undefined;

  constructor(
    private readonly socket: AmqpSocket,
    private readonly limits: GatewayLimits,
    private readonly accessControl: AccessControl,
    private readonly sasl: Sasl,
    private readonly clusterName: string,
  ) {
    socket.listener = this;
  }

  onGreeting(): void {
    this.socket.send(0, startOf(this.clusterName, this.sasl.mechanisms));
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (type === FRAME_HEARTBEAT) return;
    if (this.early.push([type, channel, bytes, start, end]) > MOST_EARLY_FRAMES) {
      throw new AmqpError("UNEXPECTED_FRAME", "too many frames before connection.open-ok");
    }
    this.wake?.();
  }

  onGarbage(error: unknown): void {
    this.interruption ??= error;
    this.wake?.();
  }

  onDisconnect(reason: string): void {
    this.onGarbage(new Hangup(reason));
  }

  async run(): Promise<Negotiated> {
    const { socket, limits } = this;
    const { clientProperties, mechanism, response } = await this.expect("connection.start-ok");
    const identity = await this.sasl.login(mechanism, response, socket);
    if (typeof identity === "string") {
      this.wantsRefusalExplained = hasCapability(clientProperties, "authentication_failure_close");
      const detail = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
      throw new AmqpError("ACCESS_REFUSED", detail, { cause: new Error(identity) });
    }

    const offer = { channelMax: limits.channelMax, frameMax: limits.frameMax, heartbeat: limits.heartbeatSeconds };
    socket.send(0, { name: "connection.tune", ...offer });
    const { channelMax, frameMax, heartbeat } = await this.expect("connection.tune-ok");
    checkNegotiated("frame_max", frameMax, MIN_FRAME_MAX, offer.frameMax);
    checkNegotiated("channel_max", channelMax, 1, offer.channelMax);
    socket.tune(frameMax, heartbeat);

    const { vhost } = await this.expect("connection.open");
    return { access: this.accessControl.enter(identity, vhost), clientProperties, mechanism, channelMax };
  }

  throwIfInterrupted(): void {
    if (this.interruption) throw this.interruption;
  }

  /** Tells the client why it cannot connect, hangs up, and returns the reason. */
  refuse(cause: unknown): AmqpError {
    const isDenial = hasCode(cause, "not_found") || hasCode(cause, "access_refused");
    const error = isDenial ? new AmqpError("NOT_ALLOWED", cause.message) : AmqpError.from(cause);
    const close = { name: "connection.close", ...error.closeArguments(this.current) } as const;
    if (this.wantsRefusalExplained) this.socket.send(0, close);
    this.socket.end();
    return error;
  }

  private async expect<Name extends MethodName>(name: Name): Promise<Method<Name>> {
    while (this.early.length === 0 && !this.interruption) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    this.throwIfInterrupted();
    const [type, channel, bytes, start, end] = this.early.shift() as Parameters<SocketListener["onFrame"]>;
    if (type !== FRAME_METHOD || channel !== 0)
      throw new AmqpError("UNEXPECTED_FRAME", `expected '${name}' on channel 0`);
    const method = decodeMethod(bytes, start, end);
    this.current = method.name;
    if (method.name === name) return method as Method<Name>;
    if (method.name !== "connection.close")
      throw new AmqpError("COMMAND_INVALID", `expected '${name}', got '${method.name}'`);
    this.socket.send(0, { name: "connection.close-ok" });
    this.socket.end();
    throw new Hangup(`the client gave up: ${method.replyText}`);
  }
}

/** A client's 0 means no limit, which is more than any offer. */
function checkNegotiated(name: string, value: number, least: number, most: number): void {
  const stated = `negotiated ${name} = ${value || "0 (no limit)"}`;
  if (value === 0 || value > most) {
    throw new AmqpError("NOT_ALLOWED", `${stated} is higher than the maximum allowed value (${most})`);
  }
  if (value < least) throw new AmqpError("NOT_ALLOWED", `${stated} is lower than the minimum allowed value (${least})`);
}
