import { MAX_TIMER_MS, WarrenError } from "@warrenmq/base";
import {
  decodeProperties,
  decodeTable,
  editProperties,
  encodeTable,
  type Field,
  integerOf,
  type Properties,
  scanProperties,
  textOf,
} from "@warrenmq/wire";
import type { Routable } from "../routing/router.js";
import { encodeEnvelope, LARGEST_INLINE_BODY_BYTES, type Message, StoredMessage } from "./envelope.js";

export const MAX_BODY_BYTES = 16 * 1024 * 1024;
/** What fits the content header of AMQP's largest frame. */
const MAX_PROPERTIES_BYTES = 131_072 - 20;

const NO_KEYS: readonly string[] = [];

function refuse(detail: string): never {
  throw new WarrenError("precondition_failed", detail);
}

function parseExpiration(text: string): number {
  const invalid = (why: string): never => refuse(`invalid expiration '${text}': ${why}`);
  if (!/^[+-]?\d+$/.test(text)) invalid("expected a whole number of milliseconds");
  const ttlMs = Number(text);
  if (ttlMs < 0) invalid("the value is negative");
  if (ttlMs > MAX_TIMER_MS) invalid(`the limit is ${MAX_TIMER_MS} ms`);
  return ttlMs;
}

/** As in RabbitMQ's plugin, a delay may be any kind of number or its digits, and one below 1 means none. */
function parseDelay(field: Field): number | undefined {
  if (field.type === "void") return undefined;
  const isFraction = field.type === "float" || field.type === "double";
  const delayMs = isFraction ? field.value : (integerOf(field) ?? Number(textOf(field)?.trim() || Number.NaN));
  if (!(delayMs <= MAX_TIMER_MS)) refuse(`invalid x-delay header: expected milliseconds, at most ${MAX_TIMER_MS}`);
  return delayMs > 0 ? Math.ceil(delayMs) : undefined;
}

function keysIn(header: string, field: Field | undefined): string[] {
  if (!field) return [];
  if (field.type !== "array") refuse(`invalid message: header '${header}' must be an array, not a ${field.type}`);
  return field.value.flatMap((item) => textOf(item) ?? []);
}

/** What carries over when Warren itself sends a stored message on. */
interface History {
  readonly hasDied: boolean;
  readonly bcc: Buffer | undefined;
}

/** A checked message, encoded for storing and ready to be routed. */
export class EncodedMessage implements Routable {
  readonly exchange: string;
  readonly routingKey: string;
  readonly extraKeys: readonly string[] = NO_KEYS;
  readonly envelope: Buffer;
  /** A large body is not copied, so it must stay unchanged until the message is stored. */
  readonly externalBody: Buffer | undefined;

  constructor(message: Message, history?: History) {
    const { body } = message;
    if (body.length > MAX_BODY_BYTES) {
      refuse(`message size ${body.length} is larger than configured max size ${MAX_BODY_BYTES}`);
    }
    if (!history && message.properties.length > MAX_PROPERTIES_BYTES) {
      refuse(`the message's properties take ${message.properties.length} bytes; the limit is ${MAX_PROPERTIES_BYTES}`);
    }
    const scanned = scanProperties(message.properties);
    let stored = message;
    let bcc = history?.bcc;
    if (scanned.cc || scanned.bcc || bcc) {
      const blind = bcc ? decodeTable(bcc).get("BCC") : scanned.bcc;
      this.extraKeys = [...keysIn("CC", scanned.cc), ...keysIn("BCC", blind)];
    }
    if (scanned.bcc) {
      // No consumer sees these keys, but dead-lettering routes by them again.
      bcc = encodeTable(new Map([["BCC", scanned.bcc]]));
      const properties = editProperties(message.properties, { removeHeaders: ["BCC"] });
      stored = { exchange: message.exchange, routingKey: message.routingKey, properties, body };
    }
    const facts = {
      priority: scanned.priority ?? 0,
      ttlMs: scanned.expiration === undefined ? undefined : parseExpiration(scanned.expiration),
      delayMs: scanned.delay && !history ? parseDelay(scanned.delay) : undefined,
      hasDied: history?.hasDied ?? false,
      bcc,
    };
    this.exchange = message.exchange;
    this.routingKey = message.routingKey;
    this.externalBody = body.length > LARGEST_INLINE_BODY_BYTES ? body : undefined;
    this.envelope = encodeEnvelope(stored, facts, this.externalBody !== undefined);
  }

  get size(): number {
    return this.envelope.length + (this.externalBody?.length ?? 0);
  }

  properties(): Properties {
    return decodeProperties(new StoredMessage(this.envelope).properties);
  }
}
