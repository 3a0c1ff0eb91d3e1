import { WarrenError } from "@warrenmq/base";
import type { Field, FieldTable } from "./field.js";
import { Reader } from "./reader.js";
import { Writer } from "./writer.js";

/** How deeply tables and arrays may nest, the outermost table included. */
export const MAX_TABLE_DEPTH = 64;
export const EMPTY_TABLE: FieldTable = new Map();

const PREFIXED = -1;

/** Type letters and value widths follow RabbitMQ's errata to the 0-9-1 specification, as clients do. */
const WIRE_TYPES: Record<Field["type"], readonly [letter: string, width: number]> = {
  void: ["V", 0],
  bool: ["t", 1],
  byte: ["b", 1],
  unsignedbyte: ["B", 1],
  short: ["s", 2],
  unsignedshort: ["u", 2],
  signedint: ["I", 4],
  unsignedint: ["i", 4],
  long: ["l", 8],
  float: ["f", 4],
  double: ["d", 8],
  decimal: ["D", 5],
  timestamp: ["T", 8],
  longstr: ["S", PREFIXED],
  binary: ["x", PREFIXED],
  array: ["A", PREFIXED],
  table: ["F", PREFIXED],
};

interface WireType {
  readonly type: Field["type"];
  readonly width: number;
}

const BY_LETTER: (WireType | undefined)[] = new Array(256).fill(undefined);
for (const [type, [letter, width]] of Object.entries(WIRE_TYPES)) {
  BY_LETTER[letter.charCodeAt(0)] = { type: type as Field["type"], width };
}
// py-amqp writes the specification's own letter for a long, and RabbitMQ accepts it.
BY_LETTER["L".charCodeAt(0)] = { type: "long", width: 8 };

/** The table with its length prefix. */
export function encodeTable(table: FieldTable): Buffer {
  const writer = new Writer();
  writeTable(writer, table);
  return writer.finish();
}

/** The inverse of `encodeTable`. Strings in the result are views of `bytes`. */
export function decodeTable(bytes: Buffer): FieldTable {
  const reader = new Reader(bytes);
  const table = readTable(reader);
  reader.expectEnd("the field table");
  return table;
}

/** The depth of a table or array that sits inside one at `depth`. */
export function nested(depth: number, code: "malformed" | "invalid_argument"): number {
  if (depth >= MAX_TABLE_DEPTH) throw new WarrenError(code, `tables and arrays nest deeper than ${MAX_TABLE_DEPTH}`);
  return depth + 1;
}

function readType(reader: Reader): WireType {
  const letter = reader.uint8();
  const type = BY_LETTER[letter];
  if (!type) throw new WarrenError("malformed", `unknown field type 0x${letter.toString(16).padStart(2, "0")}`);
  return type;
}

export function readTable(reader: Reader, depth: number = 0): FieldTable {
  const inner = nested(depth, "malformed");
  const entries = reader.section();
  if (entries.done) return EMPTY_TABLE;
  const table = new Map<string, Field>();
  while (!entries.done) {
    const name = entries.shortString();
    const field = readField(entries, inner);
    // RabbitMQ acts on the first of two entries with one name.
    if (!table.has(name)) table.set(name, field);
  }
  return table;
}

export function readField(reader: Reader, depth: number): Field {
  const { type, width } = readType(reader);
  const { bytes } = reader;
  const at = width === PREFIXED ? reader.offset : reader.skip(width);
  switch (type) {
    case "void":
      return { type, value: null };
    case "bool":
      return { type, value: bytes[at] !== 0 };
    case "byte":
    case "short":
    case "signedint":
      return { type, value: bytes.readIntBE(at, width) };
    case "unsignedbyte":
    case "unsignedshort":
    case "unsignedint":
      return { type, value: bytes.readUIntBE(at, width) };
    case "long":
      return { type, value: bytes.readBigInt64BE(at) };
    case "timestamp":
      return { type, value: bytes.readBigUInt64BE(at) };
    case "float":
      return { type, value: bytes.readFloatBE(at) };
    case "double":
      return { type, value: bytes.readDoubleBE(at) };
    case "decimal":
      return { type, value: { scale: bytes.readUInt8(at), digits: bytes.readInt32BE(at + 1) } };
    case "longstr":
    case "binary":
      return { type, value: reader.longString() };
    case "table":
      return { type, value: readTable(reader, depth) };
    case "array": {
      const inner = nested(depth, "malformed");
      const value: Field[] = [];
      for (const items = reader.section(); !items.done; ) value.push(readField(items, inner));
      return { type, value };
    }
  }
}

/** Checks a field as `readField` would, without building it. */
export function skipField(reader: Reader, depth: number): void {
  const { type, width } = readType(reader);
  if (type !== "table" && type !== "array") {
    reader.skip(width === PREFIXED ? reader.uint32() : width);
    return;
  }
  const inner = nested(depth, "malformed");
  for (const items = reader.section(); !items.done; ) {
    if (type === "table") items.skip(items.uint8());
    skipField(items, inner);
  }
}

export function writeTable(writer: Writer, table: FieldTable, depth: number = 0): void {
  const section = writer.beginSection();
  writeEntries(writer, table, nested(depth, "invalid_argument"));
  writer.endSection(section);
}

export function writeEntries(writer: Writer, table: FieldTable, depth: number): void {
  for (const [name, field] of table) {
    writer.shortString(name, "a field name");
    try {
      writeField(writer, field, depth);
    } catch (cause) {
      if (cause instanceof WarrenError) throw cause;
      throw new WarrenError("invalid_argument", `field '${name}' holds a value that does not fit its type`, { cause });
    }
  }
}

function writeField(writer: Writer, field: Field, depth: number): void {
  const [letter, width] = WIRE_TYPES[field.type];
  writer.uint8(letter.charCodeAt(0));
  const at = writer.reserve(width === PREFIXED ? 0 : width);
  const { bytes } = writer;
  switch (field.type) {
    case "void":
      break;
    case "bool":
      bytes[at] = field.value ? 1 : 0;
      break;
    case "byte":
    case "short":
    case "signedint":
      bytes.writeIntBE(field.value, at, width);
      break;
    case "unsignedbyte":
    case "unsignedshort":
    case "unsignedint":
      bytes.writeUIntBE(field.value, at, width);
      break;
    case "long":
      bytes.writeBigInt64BE(field.value, at);
      break;
    case "timestamp":
      bytes.writeBigUInt64BE(field.value, at);
      break;
    case "float":
      bytes.writeFloatBE(field.value, at);
      break;
    case "double":
      bytes.writeDoubleBE(field.value, at);
      break;
    case "decimal":
      bytes.writeUInt8(field.value.scale, at);
      bytes.writeInt32BE(field.value.digits, at + 1);
      break;
    case "longstr":
    case "binary":
      writer.longString(field.value);
      break;
    case "table":
      writeTable(writer, field.value, depth);
      break;
    case "array": {
      const inner = nested(depth, "invalid_argument");
      const section = writer.beginSection();
      for (const item of field.value) writeField(writer, item, inner);
      writer.endSection(section);
    }
  }
}
