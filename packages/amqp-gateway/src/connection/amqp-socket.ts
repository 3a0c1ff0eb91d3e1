import type { X509Certificate } from "node:crypto";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { ConnectionRow } from "@warrenmq/admin";
import { freeMemory } from "@warrenmq/base";
import {
  type Content,
  type FrameHandler,
  FrameParser,
  FrameWriter,
  type Method,
  PROTOCOL_HEADER,
} from "@warrenmq/wire";
import type { GatewayLimits } from "../limits.js";
import { RequestMemory, type TotalRequestMemory } from "./request-memory.js";

/** The gateway calls `tick` at this interval. Counting ticks means that a stalled process times nobody out. */
export const TICK_MS = 250;

const AMQP_0_9_HEADER = Buffer.from("AMQP\x01\x01\x00\x09", "latin1");
/** Requests stop being read when their replies have added this many times `maxUnreadBytes` to a backlog. */
const UNREAD_REPLY_FACTOR = 4;
/** A socket that is not being read does not report its peer's death, but a write finds out. */
const PROBE_INTERVAL_MS = 2000;
/** How long a client has to take the last frames and hang up. */
const LINGER_MS = 3000;

export interface SocketListener extends FrameHandler {
  /** The client has announced AMQP 0-9-1. */
  onGreeting?(): void;
  /** The input is not a sequence of frames, or handling one threw. No more will be parsed. */
  onGarbage(error: unknown): void;
  /** The client has read everything written so far. */
  onDrain?(): void;
  onDisconnect(reason: string): void;
}

/** A client's socket: framing, heartbeats, and back-pressure in both directions. */
export class AmqpSocket implements FrameHandler {
  readonly name: string;
  /** The client's, if it was verified. Taken at once, since nothing verifies one that a renegotiation brings. */
  readonly certificate: X509Certificate | undefined;
  readonly writer: FrameWriter;
  readonly requestMemory: RequestMemory;
  listener: SocketListener | undefined;

  private heartbeatSeconds: number = 0;
  private drainWaiters: (() => void)[] = [];
  private readonly parser: FrameParser;
  /** The protocol header so far; undefined once it is complete. */
  private greeting: Buffer | undefined = Buffer.alloc(0);
  private ignoresInput: boolean = false;
  private hasSentClose: boolean = false;
  private replyBytesWhenDrained: number = 0;
  private repliesUnread: boolean = false;
  private silentMs: number = 0;
  private sinceHeartbeatMs: number = 0;
  private disconnectReason: string = "the client closed the socket";
  private linger: NodeJS.Timeout | undefined;

  constructor(
    readonly raw: Socket,
    private readonly limits: GatewayLimits,
    total: TotalRequestMemory,
  ) {
    this.name = `${endpoint(raw.remoteAddress, raw.remotePort)} -> ${endpoint(raw.localAddress, raw.localPort)}`;
    this.certificate = raw instanceof TLSSocket && raw.authorized ? raw.getPeerX509Certificate() : undefined;
    this.parser = new FrameParser(this, limits.initialFrameMax);
    this.writer = new FrameWriter(raw);
    this.requestMemory = new RequestMemory(limits, total, () => this.regulate());
    raw.on("data", (chunk: Buffer) => this.read(chunk));
    raw.on("drain", () => this.drained());
    raw.on("error", (error) => {
      this.disconnectReason = error.message;
    });
    raw.on("close", () => {
      clearTimeout(this.linger);
      this.wakeDrainWaiters();
      this.listener?.onDisconnect(this.disconnectReason);
    });
  }

  /** While true, deliveries should wait for `onDrain`. */
  get congested(): boolean {
    return this.raw.writableLength > this.limits.maxUnreadBytes && this.raw.writableNeedDrain;
  }

  /** Resolves once the client has caught up or gone. */
  async uncongested(): Promise<void> {
    while (this.congested) await new Promise<void>((resolve) => this.drainWaiters.push(resolve));
  }

  send(channel: number, method: Method, content?: Content): void {
    if (!this.hasSentClose) this.writer.method(channel, method, content);
  }

  /** Changes the listener, and gives it the frames that the last one did not use. */
  handOver(listener: SocketListener, frames: readonly Parameters<FrameHandler["onFrame"]>[]): void {
    this.listener = listener;
    try {
      for (const frame of frames) listener.onFrame(...frame);
    } catch (error) {
      this.giveUp(error);
    }
  }

  tune(frameMax: number, heartbeatSeconds: number): void {
    this.parser.frameMax = frameMax;
    this.writer.frameMax = frameMax;
    this.heartbeatSeconds = heartbeatSeconds;
  }

  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void {
    if (!this.ignoresInput) this.listener?.onFrame(type, channel, bytes, start, end);
  }

  tick(): void {
    const intervalMs = this.heartbeatSeconds * 1000;
    const held = this.requestMemory.full;
    // A client that the broker is not listening to cannot be blamed for silence.
    this.silentMs = held ? 0 : this.silentMs + TICK_MS;
    this.sinceHeartbeatMs += TICK_MS;
    if (intervalMs > 0 && this.silentMs > 2 * intervalMs + TICK_MS) {
      this.destroy(`missed heartbeats from client, timeout: ${this.heartbeatSeconds}s`);
      return;
    }
    const due = intervalMs > 0 && this.sinceHeartbeatMs >= intervalMs / 2;
    if (due || (held && this.sinceHeartbeatMs >= PROBE_INTERVAL_MS)) {
      this.sinceHeartbeatMs = 0;
      if (this.writer.backlogBytes === 0) this.writer.heartbeat();
    }
  }

  /** Sends a close or close-ok, and leaves the socket open a little longer for the client to answer or hang up. */
  sendLast(method: Method): void {
    this.writer.method(0, method);
    this.hasSentClose = true;
    this.destroySoon();
  }

  /** Sends what has been written and hangs up. Input is discarded, not refused: a reset could overtake the output. */
  end(): void {
    this.ignoresInput = true;
    this.regulate();
    this.writer.flush();
    this.raw.end();
    this.destroySoon();
  }

  destroy(reason: string): void {
    this.disconnectReason = reason;
    this.raw.destroy();
  }

  describe(): Partial<ConnectionRow> {
    const { raw } = this;
    return {
      host: raw.localAddress,
      port: raw.localPort,
      peer_host: raw.remoteAddress,
      peer_port: raw.remotePort,
      ssl: raw instanceof TLSSocket,
      timeout: this.heartbeatSeconds,
      frame_max: this.writer.frameMax,
      recv_oct: raw.bytesRead,
      send_oct: raw.bytesWritten,
    };
  }

  private destroySoon(): void {
    if (!this.raw.destroyed) this.linger ??= setTimeout(() => this.raw.destroy(), LINGER_MS);
  }

  private giveUp(error: unknown): void {
    this.ignoresInput = true;
    this.listener?.onGarbage(error);
  }

  private wakeDrainWaiters(): void {
    for (const resolve of this.drainWaiters.splice(0)) resolve();
  }

  private read(chunk: Buffer): void {
    this.silentMs = 0;
    if (this.ignoresInput) return;
    try {
      if (this.parser.push(this.greeting ? this.readGreeting(this.greeting, chunk) : chunk)) freeMemory(chunk);
    } catch (error) {
      this.giveUp(error);
    }
    // Deliveries do not count: a client may block on a write before it reads them, and would never get to.
    if (!this.raw.writableNeedDrain) this.replyBytesWhenDrained = this.writer.replyBytes;
    else if (this.writer.replyBytes - this.replyBytesWhenDrained > UNREAD_REPLY_FACTOR * this.limits.maxUnreadBytes) {
      this.repliesUnread = true;
      this.regulate();
    }
  }

  /** Returns what follows the protocol header. */
  private readGreeting(earlier: Buffer, chunk: Buffer): Buffer {
    const taken = PROTOCOL_HEADER.length - earlier.length;
    const header = Buffer.concat([earlier, chunk.subarray(0, taken)]);
    this.greeting = header.length < PROTOCOL_HEADER.length ? header : undefined;
    if (header.equals(PROTOCOL_HEADER) || header.equals(AMQP_0_9_HEADER)) this.listener?.onGreeting?.();
    else if (!this.greeting) {
      // The protocol's way to refuse is to answer with the version that is spoken here.
      this.disconnectReason = `the client does not speak AMQP 0-9-1; it began with 0x${header.toString("hex")}`;
      this.raw.write(PROTOCOL_HEADER);
      this.end();
    }
    return chunk.subarray(this.ignoresInput ? chunk.length : taken);
  }

  private drained(): void {
    this.replyBytesWhenDrained = this.writer.replyBytes;
    this.repliesUnread = false;
    this.regulate();
    this.wakeDrainWaiters();
    this.listener?.onDrain?.();
  }

  private regulate(): void {
    if (!this.ignoresInput && (this.requestMemory.full || this.repliesUnread)) this.raw.pause();
    else this.raw.resume();
  }
}

function endpoint(address: string | undefined, port: number | undefined): string {
  return address?.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}
