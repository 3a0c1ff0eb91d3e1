import { WarrenError } from "@warrenmq/base";
import { MAX_BODY_BYTES, MAX_PUBLISH_TIMEOUT_MS } from "@warrenmq/core";
import { MIN_FRAME_MAX } from "@warrenmq/wire";

export interface GatewayLimits {
  /** Sockets on this listener, those still in the handshake included. Default 65,536. */
  readonly maxConnections: number;
  /** Offered to clients, who may choose fewer. Default 2,047. */
  readonly channelMax: number;
  /** Offered to clients, who may choose less. Default 128 KiB. */
  readonly frameMax: number;
  /** Offered to clients; their choice stands, and 0 turns heartbeats off. Default 60. */
  readonly heartbeatSeconds: number;
  /** From accepting a socket to connection.open. Default 10 s. */
  readonly handshakeTimeoutMs: number;
  /** The largest body. Default 16 MiB, which is also the most that Warren stores. */
  readonly maxMessageBytes: number;
  /** How long a publish waits out a Redis outage before it is nacked. A full Redis does not count. Default 60 s. */
  readonly publishTimeoutMs: number;
  /** Consumers on one channel. Default 10,000. */
  readonly maxConsumersPerChannel: number;
  /** A connection's requests that wait for Redis. Above this its socket is not read. Default 16 MiB. */
  readonly maxPendingBytes: number;
  /** The same for all connections together. Above this each is held to a small share. Default 256 MiB. */
  readonly maxTotalPendingBytes: number;
  /** A connection's uncommitted and half-received messages. Above this it is closed. Default 512 MiB. */
  readonly maxUnfinishedBytes: number;
  /** How long a connection that the client has left, or that the broker closes, waits for Redis. Default 10 s. */
  readonly drainTimeoutMs: number;
}

const MIB = 1024 * 1024;
const INT32_MAX = 2 ** 31 - 1;

const RANGES: Record<keyof GatewayLimits, readonly [fallback: number, least: number, most: number]> = {
  maxConnections: [65_536, 1, INT32_MAX],
  channelMax: [2047, 1, 65_535],
  frameMax: [128 * 1024, MIN_FRAME_MAX, 16 * MIB],
  heartbeatSeconds: [60, 0, 65_535],
  handshakeTimeoutMs: [10_000, 1, INT32_MAX],
  maxMessageBytes: [MAX_BODY_BYTES, 0, MAX_BODY_BYTES],
  publishTimeoutMs: [60_000, 1, MAX_PUBLISH_TIMEOUT_MS],
  maxConsumersPerChannel: [10_000, 1, INT32_MAX],
  maxPendingBytes: [16 * MIB, 1, Number.MAX_SAFE_INTEGER],
  maxTotalPendingBytes: [256 * MIB, 1, Number.MAX_SAFE_INTEGER],
  maxUnfinishedBytes: [512 * MIB, 1, Number.MAX_SAFE_INTEGER],
  drainTimeoutMs: [10_000, 0, INT32_MAX],
};

export function completeLimits(given: Partial<GatewayLimits> = {}): GatewayLimits {
  const limits = {} as Record<keyof GatewayLimits, number>;
  for (const name of Object.keys(RANGES) as (keyof GatewayLimits)[]) {
    const [fallback, least, most] = RANGES[name];
    const value = given[name] ?? fallback;
    if (!Number.isInteger(value) || value < least || value > most) {
      throw new WarrenError("invalid_argument", `${name} must be an integer from ${least} to ${most}, not ${value}`);
    }
    limits[name] = value;
  }
  return limits;
}
