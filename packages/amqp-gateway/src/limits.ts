import { WarrenError } from "@warrenmq/base";
import { MAX_BODY_BYTES, MAX_PUBLISH_TIMEOUT_MS } from "@warrenmq/core";
import { MIN_FRAME_MAX } from "@warrenmq/wire";

interface Limit {
  readonly description: string;
  readonly unit: "count" | "size" | "ms" | "seconds";
  readonly default: number;
  readonly least: number;
  readonly most: number;
}

const KIB = 1024;
const MIB = 1024 * KIB;
const INT32_MAX = 2 ** 31 - 1;

function limit(description: string, unit: Limit["unit"], byDefault: number, least: number = 1, most?: number): Limit {
  const ceiling = unit === "size" ? Number.MAX_SAFE_INTEGER : INT32_MAX;
  return { description, unit, default: byDefault, least, most: most ?? ceiling };
}

/** Each is also a flag of the server. docs/configuration.md says what happens beyond them. */
export const LIMITS = {
  maxConnections: limit("sockets of one process, logged in or not", "count", 65_536),
  handshakeTimeoutMs: limit("from accepting a socket to connection.open", "ms", 10_000),
  heartbeatSeconds: limit("offered; the client's choice stands, and 0 is none", "seconds", 60, 0, 65_535),
  channelMax: limit("channels on a connection", "count", 2047, 1, 65_535),
  maxConsumersPerChannel: limit("consumers on a channel", "count", 10_000),
  frameMax: limit("the largest frame; a client may choose less", "size", 128 * KIB, MIN_FRAME_MAX, 16 * MIB),
  initialFrameMax: limit("the same until logged in; a token must fit", "size", 8 * KIB, MIN_FRAME_MAX, MIB),
  maxMessageBytes: limit("the largest body", "size", MAX_BODY_BYTES, 0, MAX_BODY_BYTES),
  publishTimeoutMs: limit("how long a publish waits out a Redis outage", "ms", 60_000, 1, MAX_PUBLISH_TIMEOUT_MS),
  maxPendingBytes: limit("a connection's requests that wait for Redis", "size", 16 * MIB),
  maxTotalPendingBytes: limit("the same for all connections of a process", "size", 256 * MIB),
  maxUnfinishedBytes: limit("a connection's uncommitted and half-sent messages", "size", 512 * MIB),
  maxUnreadBytes: limit("output that a client has not read, before deliveries pause", "size", MIB, 64 * KIB),
  maxFirehoseBytes: limit("a vhost's trace messages that wait for Redis", "size", 64 * MIB, 1, 256 * MIB),
  drainTimeoutMs: limit("how long a lost or closed connection waits for Redis", "ms", 10_000, 0),
} as const;

export type GatewayLimits = { readonly [Name in keyof typeof LIMITS]: number };

export function completeLimits(given: Partial<GatewayLimits> = {}): GatewayLimits {
  const entries = Object.entries(LIMITS).map(([name, { default: byDefault, least, most }]) => {
    const value = given[name as keyof GatewayLimits] ?? byDefault;
    if (Number.isInteger(value) && value >= least && value <= most) return [name, value];
    throw new WarrenError("invalid_argument", `${name} must be an integer from ${least} to ${most}, not ${value}`);
  });
  return Object.fromEntries(entries);
}
