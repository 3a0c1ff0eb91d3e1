import { decodeProperties, encodeProperties, tableFromPlain, tableToPlain } from "@warrenmq/wire";
import type { Table } from "../contracts/arguments.js";
import { DURATION, FLAG, integer, listOf, OBJECT, type Rules, TEXT } from "../options.js";
import { JSON_TYPE, TEXT_TYPE } from "./body.js";

/** AMQP's message properties. A received message's can be passed to `publish` as they are. */
export interface MessageProperties {
  /** Default: "text/plain" for a string, none for bytes, "application/json" for the rest. */
  readonly contentType?: string;
  readonly contentEncoding?: string;
  readonly headers?: Table;
  /** AMQP's delivery mode 2. Default true. Warren stores every message either way. */
  readonly persistent?: boolean;
  /** Higher goes first, in a queue with `maxPriority`. */
  readonly priority?: number;
  readonly correlationId?: string;
  readonly replyTo?: string;
  /** AMQP's `expiration`: how long it may wait in a queue. */
  readonly ttlMs?: number;
  /** What a queue's `dedupWindowMs` goes by. None is made up. */
  readonly messageId?: string;
  /** Kept in whole seconds. */
  readonly timestamp?: Date;
  readonly type?: string;
  readonly userId?: string;
  readonly appId?: string;
  readonly clusterId?: string;
}

export interface SendOptions extends MessageProperties {
  /** Keeps the message back for this long. */
  readonly delayMs?: number;
  /** More routing keys. */
  readonly cc?: readonly string[];
  /** More routing keys, which consumers do not see. */
  readonly bcc?: readonly string[];
}

export interface PublishOptions extends SendOptions {
  /** Makes it an error if no queue takes the message. Default: true for the default exchange, false for others. */
  readonly mandatory?: boolean;
}

export const SEND_RULES: Rules<SendOptions> = {
  contentType: TEXT,
  contentEncoding: TEXT,
  headers: OBJECT,
  persistent: FLAG,
  priority: integer(0, 255),
  correlationId: TEXT,
  replyTo: TEXT,
  ttlMs: DURATION,
  messageId: TEXT,
  timestamp: { expects: "a Date from 1970 on", accepts: (value) => value instanceof Date && value.getTime() >= 0 },
  type: TEXT,
  userId: TEXT,
  appId: TEXT,
  clusterId: TEXT,
  delayMs: DURATION,
  cc: listOf(TEXT),
  bcc: listOf(TEXT),
};

export const PUBLISH_RULES: Rules<PublishOptions> = { ...SEND_RULES, mandatory: FLAG };

const TRANSIENT = 1;
const PERSISTENT = 2;

function headersOf({ headers, delayMs, cc, bcc }: SendOptions): Table | undefined {
  if (delayMs === undefined && !cc && !bcc) return headers;
  return { ...headers, "x-delay": delayMs ?? headers?.["x-delay"], CC: cc ?? headers?.CC, BCC: bcc ?? headers?.BCC };
}

function encode(options: SendOptions, contentType: string | undefined): Buffer {
  const headers = headersOf(options);
  return encodeProperties({
    contentType: options.contentType ?? contentType,
    contentEncoding: options.contentEncoding,
    headers: headers && tableFromPlain(headers),
    deliveryMode: options.persistent === false ? TRANSIENT : PERSISTENT,
    priority: options.priority,
    correlationId: options.correlationId,
    replyTo: options.replyTo,
    expiration: options.ttlMs?.toString(),
    messageId: options.messageId,
    timestamp: options.timestamp && BigInt(Math.floor(options.timestamp.getTime() / 1000)),
    type: options.type,
    userId: options.userId,
    appId: options.appId,
    clusterId: options.clusterId,
  });
}

const PLAIN = new Map([undefined, TEXT_TYPE, JSON_TYPE].map((type) => [type, encode({}, type)]));

/** `contentType` is the body's own, which the options may replace. */
export function writeProperties(options: SendOptions | undefined, contentType: string | undefined): Buffer {
  return options ? encode(options, contentType) : (PLAIN.get(contentType) ?? encode({}, contentType));
}

export function readProperties(bytes: Buffer): MessageProperties {
  const { headers, deliveryMode, expiration, timestamp, ...unchanged } = decodeProperties(bytes);
  const properties: { -readonly [Name in keyof MessageProperties]: MessageProperties[Name] } = unchanged;
  properties.persistent = deliveryMode === PERSISTENT;
  if (headers) properties.headers = tableToPlain(headers);
  if (expiration !== undefined) properties.ttlMs = Number(expiration);
  if (timestamp !== undefined) properties.timestamp = new Date(Number(timestamp) * 1000);
  return properties;
}
