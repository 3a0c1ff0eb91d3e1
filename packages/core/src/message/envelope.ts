// The stored form of a message. Numbers are big-endian; lua/base/envelope.lua reads the same layout.
//
//   u8 version, u8 flags, u8 priority, u32 body size
//   f64 TTL and f64 delay in milliseconds, each only if flagged
//   exchange and routing key as AMQP short strings
//   u32 length, then the properties in AMQP's encoding
//   a field table with the BCC header, if flagged
//   the body, unless it is external
import { WarrenError } from "@warrenmq/base";

export const FORMAT_VERSION = 1;
const FIXED_BYTES = 7;

const EXTERNAL = 1;
const HAS_TTL = 2;
const HAS_DELAY = 4;
const HAS_DIED = 8;
const HAS_BCC = 16;
/** Marks a pack of envelopes; see pack.ts. */
export const PACKED = 32;

/** A larger body is stored under a key of its own, where it does not pass through Lua. */
export const LARGEST_INLINE_BODY_BYTES = 6 * 1024;

export interface Message {
  readonly exchange: string;
  readonly routingKey: string;
  /** In AMQP's encoding; see `encodeProperties`. */
  readonly properties: Buffer;
  readonly body: Buffer;
}

export interface EnvelopeFacts {
  readonly priority: number;
  readonly ttlMs?: number | undefined;
  readonly delayMs?: number | undefined;
  /** Warren wrote the message's x-death headers, so they can be trusted. */
  readonly hasDied?: boolean;
  readonly bcc?: Buffer | undefined;
}

/** Messages come in runs with one exchange and routing key, so the last encoding is kept. */
const lastRoute = { exchange: "", routingKey: "", bytes: Buffer.alloc(2) };

function encodeRoute(exchange: string, routingKey: string): Buffer {
  if (exchange !== lastRoute.exchange || routingKey !== lastRoute.routingKey) {
    const exchangeBytes = checkShortString(exchange, "exchange name");
    const keyBytes = checkShortString(routingKey, "routing key");
    const bytes = Buffer.allocUnsafe(2 + exchangeBytes + keyBytes);
    bytes[0] = exchangeBytes;
    bytes.write(exchange, 1);
    bytes[1 + exchangeBytes] = keyBytes;
    bytes.write(routingKey, 2 + exchangeBytes);
    lastRoute.exchange = exchange;
    lastRoute.routingKey = routingKey;
    lastRoute.bytes = bytes;
  }
  return lastRoute.bytes;
}

/** Returns the text's length in bytes. */
export function checkShortString(text: string, what: string): number {
  if (typeof text !== "string") throw new WarrenError("invalid_argument", `the ${what} must be a string`);
  const length = Buffer.byteLength(text);
  if (length > 255) throw new WarrenError("invalid_argument", `the ${what} is ${length} bytes long; the limit is 255`);
  return length;
}

export function encodeEnvelope(message: Message, facts: EnvelopeFacts, isExternal: boolean): Buffer {
  const { properties, body } = message;
  const { ttlMs, delayMs, bcc } = facts;
  const route = encodeRoute(message.exchange, message.routingKey);
  const timerBytes = (ttlMs === undefined ? 0 : 8) + (delayMs === undefined ? 0 : 8);
  const bytes = Buffer.allocUnsafe(
    FIXED_BYTES +
      timerBytes +
      route.length +
      4 +
      properties.length +
      (bcc?.length ?? 0) +
      (isExternal ? 0 : body.length),
  );
  let flags = (isExternal ? EXTERNAL : 0) | (facts.hasDied ? HAS_DIED : 0);
  let offset = bytes.writeUInt32BE(body.length, 3);
  if (ttlMs !== undefined) {
    flags |= HAS_TTL;
    offset = bytes.writeDoubleBE(ttlMs, offset);
  }
  if (delayMs !== undefined) {
    flags |= HAS_DELAY;
    offset = bytes.writeDoubleBE(delayMs, offset);
  }
  bytes.set(route, offset);
  offset = bytes.writeUInt32BE(properties.length, offset + route.length);
  bytes.set(properties, offset);
  offset += properties.length;
  if (bcc) {
    flags |= HAS_BCC;
    bytes.set(bcc, offset);
    offset += bcc.length;
  }
  if (!isExternal) bytes.set(body, offset);
  bytes[0] = FORMAT_VERSION;
  bytes[1] = flags;
  bytes[2] = facts.priority;
  return bytes;
}

/** Whether a queue can treat both as one: they have the same priority and delay, and no other flag. */
export function areAlike(one: Buffer, other: Buffer): boolean {
  const flags = one[1];
  if (flags !== other[1] || priorityOf(one) !== priorityOf(other)) return false;
  return flags === 0 || (flags === HAS_DELAY && one.readDoubleBE(FIXED_BYTES) === other.readDoubleBE(FIXED_BYTES));
}

export function priorityOf(envelope: Buffer): number {
  return envelope[2] as number;
}

export function bodySizeOf(bytes: Buffer, start: number = 0): number {
  return bytes.readUInt32BE(start + 3);
}

const NOTHING = Buffer.alloc(0);

/** A view of an envelope. Its offsets are public so that the gateway can copy its parts straight into frames. */
export class StoredMessage implements Message {
  bytes: Buffer;
  /** The exchange and routing key, as two short strings, run from here to `routeEnd`. */
  readonly routeStart: number;
  readonly routeEnd: number;
  readonly propertiesStart: number;
  readonly propertiesEnd: number;
  /** An inline body runs from here to `end`. */
  readonly bodyStart: number;
  readonly end: number;
  readonly bodySize: number;
  /** Set, once fetched, for a body that is stored apart. */
  externalBody: Buffer | undefined = undefined;
  private readonly flags: number;

  constructor(bytes: Buffer, start: number = 0) {
    if (bytes[start] !== FORMAT_VERSION) {
      throw new WarrenError("newer_format", `a message is stored in format ${bytes[start]}; upgrade this process`);
    }
    const flags = bytes[start + 1] as number;
    this.bytes = bytes;
    this.flags = flags;
    this.bodySize = bodySizeOf(bytes, start);
    this.routeStart = start + FIXED_BYTES + (flags & HAS_TTL ? 8 : 0) + (flags & HAS_DELAY ? 8 : 0);
    const keyStart = this.routeStart + 1 + (bytes[this.routeStart] as number);
    this.routeEnd = keyStart + 1 + (bytes[keyStart] as number);
    this.propertiesStart = this.routeEnd + 4;
    this.propertiesEnd = this.propertiesStart + bytes.readUInt32BE(this.routeEnd);
    this.bodyStart = this.propertiesEnd + (flags & HAS_BCC ? 4 + bytes.readUInt32BE(this.propertiesEnd) : 0);
    this.end = this.bodyStart + (flags & EXTERNAL ? 0 : this.bodySize);
  }

  get exchange(): string {
    return this.bytes.toString("utf8", this.routeStart + 1, this.keyStart);
  }

  get routingKey(): string {
    return this.bytes.toString("utf8", this.keyStart + 1, this.routeEnd);
  }

  get properties(): Buffer {
    return this.bytes.subarray(this.propertiesStart, this.propertiesEnd);
  }

  get body(): Buffer {
    return this.externalBody ?? this.bytes.subarray(this.bodyStart, this.end);
  }

  get isExternal(): boolean {
    return (this.flags & EXTERNAL) !== 0;
  }

  /** Its own, apart from any that its queue has. */
  get ttlMs(): number | undefined {
    const { flags } = this;
    return flags & HAS_TTL ? this.bytes.readDoubleBE(this.routeStart - (flags & HAS_DELAY ? 16 : 8)) : undefined;
  }

  get hasDied(): boolean {
    return (this.flags & HAS_DIED) !== 0;
  }

  get bcc(): Buffer | undefined {
    return this.flags & HAS_BCC ? this.bytes.subarray(this.propertiesEnd, this.bodyStart) : undefined;
  }

  /** Lets go of the bytes, which share memory with the other messages that arrived with them. */
  forgetContent(): void {
    this.bytes = NOTHING;
    this.externalBody = undefined;
  }

  private get keyStart(): number {
    return this.routeStart + 1 + (this.bytes[this.routeStart] as number);
  }
}
