import { isUtf8 } from "node:buffer";
import { AmqpError } from "./amqp-error.js";
import type { FieldTable } from "./field.js";
import { readTable, writeTable } from "./field-table.js";
import { type ArgumentTypes, METHODS, type Method, type MethodName, methodId } from "./methods.js";
import { Reader } from "./reader.js";
import { MAX_SHORT_STRING_BYTES, type Writer } from "./writer.js";

type ArgumentType = keyof ArgumentTypes;

interface Layout {
  readonly name: MethodName;
  readonly id: number;
  readonly fields: readonly (readonly [string, ArgumentType])[];
}

const LAYOUTS: readonly Layout[] = (Object.keys(METHODS) as MethodName[]).map((name) => ({
  name,
  id: methodId(name),
  fields: Object.entries(METHODS[name][2]),
}));
const BY_ID = new Map(LAYOUTS.map((layout) => [layout.id, layout]));
const BY_NAME = new Map(LAYOUTS.map((layout) => [layout.name, layout]));

const PUBLISH = methodId("basic.publish");
const ACK = methodId("basic.ack");
const NO_BYTES = Buffer.alloc(0);

/** Publishes come in runs with one exchange and routing key, and comparing bytes is cheaper than decoding them. */
class RepeatedName {
  /** The last name as a short string. */
  private readonly encoded = new Uint8Array(1 + MAX_SHORT_STRING_BYTES);
  private name: string = "";

  read(reader: Reader): string {
    const { encoded } = this;
    const { bytes, offset } = reader;
    const length = 1 + (encoded[0] as number);
    let same = 0;
    while (same < length && bytes[offset + same] === encoded[same]) same++;
    if (same === length) {
      reader.skip(length);
      return this.name;
    }
    this.name = readName(reader);
    for (let index = offset; index < reader.offset; index++) encoded[index - offset] = bytes[index] as number;
    return this.name;
  }
}

const lastExchange = new RepeatedName();
const lastRoutingKey = new RepeatedName();

/** Decodes a method frame's payload. The result keeps no reference to `bytes`. */
export function decodeMethod(bytes: Buffer, start: number, end: number): Method {
  const reader = new Reader(bytes, start, end);
  const id = reader.uint32();
  let method: Method;
  // The two methods that come once per message skip the table-driven loop.
  if (id === ACK) {
    method = { name: "basic.ack", deliveryTag: readLongLong(reader), multiple: (reader.uint8() & 1) !== 0 };
  } else if (id === PUBLISH) {
    reader.skip(2);
    const exchange = lastExchange.read(reader);
    const routingKey = lastRoutingKey.read(reader);
    const bits = reader.uint8();
    method = { name: "basic.publish", exchange, routingKey, mandatory: (bits & 1) !== 0, immediate: (bits & 2) !== 0 };
  } else {
    // Tables hold views of their source, and a long-lived one must not pin a whole socket read.
    return decodeArguments(id, new Reader(Buffer.from(bytes.subarray(reader.offset, end))));
  }
  reader.expectEnd(method.name);
  return method;
}

function decodeArguments(id: number, reader: Reader): Method {
  const layout = BY_ID.get(id);
  if (!layout) throw new AmqpError("FRAME_ERROR", `unknown method ${id & 0xffff} of class ${id >>> 16}`);
  const method: Record<string, unknown> = { name: layout.name };
  let bits = 0;
  let mask = 0;
  for (const [name, type] of layout.fields) {
    // Neighbouring bits share an octet, lowest first. No method has more than eight in a row.
    mask = type === "bit" ? mask << 1 || 1 : 0;
    if (mask === 1) bits = reader.uint8();
    const value = type === "bit" ? (bits & mask) !== 0 : readArgument(reader, type);
    if (!name.startsWith("reserved")) method[name] = value;
  }
  reader.expectEnd(layout.name);
  return method as Method;
}

function readArgument(reader: Reader, type: Exclude<ArgumentType, "bit">): ArgumentTypes[ArgumentType] {
  switch (type) {
    case "octet":
      return reader.uint8();
    case "short":
      return reader.uint16();
    case "long":
      return reader.uint32();
    case "longlong":
      return readLongLong(reader);
    case "shortstr":
      return readName(reader);
    case "longstr":
      return reader.longString();
    case "table":
      return readTable(reader);
  }
}

function readLongLong(reader: Reader): number {
  return reader.uint32() * 2 ** 32 + reader.uint32();
}

/** Decoding other bytes as UTF-8 would make different names equal, so they are refused. */
function readName(reader: Reader): string {
  const start = reader.offset + 1;
  const name = reader.shortString();
  if (name.includes("\ufffd") && !isUtf8(reader.bytes.subarray(start, reader.offset))) {
    throw new AmqpError("SYNTAX_ERROR", `the name or routing key '${name}' is not UTF-8`);
  }
  return name;
}

/** Appends a method frame's payload. */
export function encodeMethod(writer: Writer, method: Method): void {
  const { id, fields } = BY_NAME.get(method.name) as Layout;
  writer.uint32(id);
  let mask = 0;
  for (const [name, type] of fields) {
    const value = (method as Record<string, unknown>)[name];
    mask = type === "bit" ? mask << 1 || 1 : 0;
    if (mask === 1) writer.uint8(0);
    if (type !== "bit") writeArgument(writer, type, name, value);
    else if (value) writer.bytes[writer.length - 1] = (writer.bytes[writer.length - 1] as number) | mask;
  }
}

/** A reserved argument has no value and is written as zero or empty. */
function writeArgument(writer: Writer, type: Exclude<ArgumentType, "bit">, name: string, value: unknown): void {
  switch (type) {
    case "octet":
      writer.uint8(value as number);
      break;
    case "short":
      writer.uint16((value as number | undefined) ?? 0);
      break;
    case "long":
      writer.uint32(value as number);
      break;
    case "longlong":
      writer.uint32(Math.floor((value as number) / 2 ** 32));
      writer.uint32((value as number) >>> 0);
      break;
    case "shortstr":
      writer.shortString((value as string | undefined) ?? "", name);
      break;
    case "longstr":
      writer.longString((value as Buffer | undefined) ?? NO_BYTES);
      break;
    case "table":
      writeTable(writer, value as FieldTable);
  }
}
