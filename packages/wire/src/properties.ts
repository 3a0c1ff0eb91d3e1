import { WarrenError } from "@warrenmq/base";
import type { Field, FieldTable } from "./field.js";
import { EMPTY_TABLE, readField, readTable, skipField, writeEntries, writeTable } from "./field-table.js";
import { Reader } from "./reader.js";
import { Writer } from "./writer.js";

/** A message's AMQP properties. Encoded, they are a word of presence flags and then the values in this order. */
export interface Properties {
  contentType?: string;
  contentEncoding?: string;
  headers?: FieldTable;
  deliveryMode?: number;
  priority?: number;
  correlationId?: string;
  replyTo?: string;
  expiration?: string;
  messageId?: string;
  /** Seconds since 1970. */
  timestamp?: bigint;
  type?: string;
  userId?: string;
  appId?: string;
  clusterId?: string;
}

interface Slot {
  readonly name: keyof Properties;
  readonly kind: "string" | "table" | "octet" | "timestamp";
  readonly flag: number;
}

const KINDS: Record<keyof Properties, Slot["kind"]> = {
  contentType: "string",
  contentEncoding: "string",
  headers: "table",
  deliveryMode: "octet",
  priority: "octet",
  correlationId: "string",
  replyTo: "string",
  expiration: "string",
  messageId: "string",
  timestamp: "timestamp",
  type: "string",
  userId: "string",
  appId: "string",
  clusterId: "string",
};

const SLOTS: readonly Slot[] = Object.entries(KINDS).map(([name, kind], index) => ({
  name: name as keyof Properties,
  kind,
  flag: 0x8000 >> index,
}));

/** Each property's bit in the flags word, to test for one without decoding. */
export const PROPERTY_FLAGS = Object.fromEntries(SLOTS.map(({ name, flag }) => [name, flag])) as Readonly<
  Record<keyof Properties, number>
>;

const UNDEFINED_FLAGS = 0b11;

/** The slot of the highest flag that is set. Walking the flags visits only the properties that are present. */
function firstSlot(flags: number): Slot {
  return SLOTS[Math.clz32(flags) - 16] as Slot;
}

function readFlags(reader: Reader): number {
  const flags = reader.uint16();
  if (flags & UNDEFINED_FLAGS) throw new WarrenError("malformed", "the property flags name an unknown property");
  return flags;
}

function readValue(reader: Reader, { kind }: Slot): Properties[keyof Properties] {
  if (kind === "string") return reader.shortString();
  if (kind === "octet") return reader.uint8();
  return kind === "table" ? readTable(reader) : reader.uint64();
}

function skipValue(reader: Reader, { kind }: Slot): void {
  if (kind === "string") reader.skip(reader.uint8());
  else if (kind === "octet") reader.skip(1);
  else reader.skip(kind === "table" ? reader.uint32() : 8);
}

function writeValue(writer: Writer, { name, kind }: Slot, value: unknown): void {
  switch (kind) {
    case "string":
      if (typeof value !== "string") throw new WarrenError("invalid_argument", `${name} must be a string`);
      writer.shortString(value, name);
      break;
    case "octet":
      if (typeof value !== "number" || (value & 0xff) !== value) {
        throw new WarrenError("invalid_argument", `${name} must be an integer from 0 to 255`);
      }
      writer.uint8(value);
      break;
    case "timestamp":
      if (typeof value !== "bigint" || BigInt.asUintN(64, value) !== value) {
        throw new WarrenError("invalid_argument", `${name} must be an unsigned 64-bit count of seconds`);
      }
      writer.uint64(value);
      break;
    case "table":
      writeTable(writer, value as FieldTable);
  }
}

/** The flags word and the property list, exactly as in a content header. */
export function encodeProperties(properties: Properties): Buffer {
  const writer = new Writer(properties.headers ? 256 : 96);
  writer.reserve(2);
  let flags = 0;
  for (const slot of SLOTS) {
    const value = properties[slot.name];
    if (value === undefined) continue;
    flags |= slot.flag;
    writeValue(writer, slot, value);
  }
  writer.bytes.writeUInt16BE(flags, 0);
  return writer.finish();
}

export function decodeProperties(bytes: Buffer): Properties {
  const reader = new Reader(bytes);
  const properties: Record<string, unknown> = {};
  for (let flags = readFlags(reader); flags !== 0; ) {
    const slot = firstSlot(flags);
    flags ^= slot.flag;
    properties[slot.name] = readValue(reader, slot);
  }
  reader.expectEnd("the message properties");
  return properties;
}

/** Decodes one property and steps over the others. */
export function readProperty<Name extends keyof Properties>(bytes: Buffer, name: Name): Properties[Name] {
  const reader = new Reader(bytes);
  let flags = readFlags(reader);
  if (!(flags & PROPERTY_FLAGS[name])) return undefined;
  for (;;) {
    const slot = firstSlot(flags);
    if (slot.name === name) return readValue(reader, slot) as Properties[Name];
    flags ^= slot.flag;
    skipValue(reader, slot);
  }
}

/** What routing and queues need to know of a message's properties. */
export interface ScannedProperties {
  priority: number | undefined;
  expiration: string | undefined;
  cc: Field | undefined;
  bcc: Field | undefined;
  delay: Field | undefined;
}

/** Checks the whole structure as `decodeProperties` does, but builds only the values that the broker acts on. */
export function scanProperties(bytes: Buffer): ScannedProperties {
  const reader = new Reader(bytes);
  const found: ScannedProperties = {
    priority: undefined,
    expiration: undefined,
    cc: undefined,
    bcc: undefined,
    delay: undefined,
  };
  for (let flags = readFlags(reader); flags !== 0; ) {
    const slot = firstSlot(flags);
    flags ^= slot.flag;
    if (slot.name === "headers") scanHeaders(reader.section(), found);
    else if (slot.name === "priority") found.priority = reader.uint8();
    else if (slot.name === "expiration") found.expiration = reader.shortString();
    else skipValue(reader, slot);
  }
  reader.expectEnd("the message properties");
  return found;
}

function scanHeaders(entries: Reader, found: ScannedProperties): void {
  const { bytes } = entries;
  while (!entries.done) {
    const name = entries.offset;
    entries.skip(entries.uint8());
    if (!found.cc && spells(bytes, name, "CC")) found.cc = readField(entries, 1);
    else if (!found.bcc && spells(bytes, name, "BCC")) found.bcc = readField(entries, 1);
    else if (!found.delay && spells(bytes, name, "x-delay")) found.delay = readField(entries, 1);
    else skipField(entries, 1);
  }
}

/** Whether the short string at `offset` is the given ASCII text. */
function spells(bytes: Buffer, offset: number, text: string): boolean {
  if (bytes[offset] !== text.length) return false;
  for (let index = 0; index < text.length; index++) {
    if (bytes[offset + 1 + index] !== text.charCodeAt(index)) return false;
  }
  return true;
}

export interface PropertyEdits {
  /** Replaces whole properties, after `remove`. */
  readonly set?: Partial<Properties>;
  readonly remove?: readonly (keyof Properties)[];
  /** Replaces single headers, after `set` and `removeHeaders`. They go at the end of the table. */
  readonly setHeaders?: FieldTable;
  readonly removeHeaders?: readonly string[];
}

/** Changes some properties or headers. All other bytes are copied, since short strings need not be UTF-8. */
export function editProperties(bytes: Buffer, edits: PropertyEdits): Buffer {
  const reader = new Reader(bytes);
  const writer = new Writer(bytes.length + 128);
  const oldFlags = readFlags(reader);
  writer.reserve(2);
  let flags = 0;
  for (const slot of SLOTS) {
    const start = reader.offset;
    if (oldFlags & slot.flag) skipValue(reader, slot);
    const replacement = edits.set?.[slot.name];
    const lengthBefore = writer.length;
    if (replacement !== undefined) writeValue(writer, slot, replacement);
    else if (oldFlags & slot.flag && !edits.remove?.includes(slot.name)) {
      writer.raw(bytes.subarray(start, reader.offset));
    }
    if (slot.name === "headers") editHeaders(writer, lengthBefore, edits);
    if (writer.length > lengthBefore) flags |= slot.flag;
  }
  reader.expectEnd("the message properties");
  writer.bytes.writeUInt16BE(flags, 0);
  return writer.finish();
}

/** Rewrites in place the header table, if any, that runs from `start` to the writer's end. */
function editHeaders(writer: Writer, start: number, edits: PropertyEdits): void {
  const { setHeaders = EMPTY_TABLE, removeHeaders = [] } = edits;
  if (setHeaders.size === 0 && (removeHeaders.length === 0 || writer.length === start)) return;
  if (writer.length === start) writer.uint32(0);
  const entries = new Reader(writer.bytes, start, writer.length).section();
  writer.length = entries.offset;
  while (!entries.done) {
    const entry = entries.offset;
    const name = entries.shortString();
    skipField(entries, 1);
    if (setHeaders.has(name) || removeHeaders.includes(name)) continue;
    writer.bytes.copyWithin(writer.reserve(entries.offset - entry), entry, entries.offset);
  }
  writeEntries(writer, setHeaders, 1);
  writer.endSection(start);
}
