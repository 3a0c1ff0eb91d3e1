import { isUtf8 } from "node:buffer";
import { WarrenError } from "@warrenmq/base";
import type { Field, FieldTable } from "./field.js";
import { nested } from "./field-table.js";

/** A field as an ordinary value. A long stays a bigint, and a string stays bytes, only where converting would lose data. */
export function toPlain(field: Field): unknown {
  switch (field.type) {
    case "long":
      return Number.isSafeInteger(Number(field.value)) ? Number(field.value) : field.value;
    case "timestamp": {
      const date = new Date(Number(field.value) * 1000);
      return Number.isNaN(date.getTime()) ? field.value : date;
    }
    case "decimal":
      return field.value.digits / 10 ** field.value.scale;
    case "longstr":
      return isUtf8(field.value) ? field.value.toString() : field.value;
    case "array":
      return field.value.map(toPlain);
    case "table":
      return tableToPlain(field.value);
    default:
      return field.value;
  }
}

export function tableToPlain(table: FieldTable): Record<string, unknown> {
  // fromEntries defines own properties, so an entry named __proto__ is only data.
  return Object.fromEntries(Array.from(table, ([name, field]) => [name, toPlain(field)]));
}

/** Integers become longs, other numbers doubles, and a Date a timestamp in whole seconds. */
export function fromPlain(value: unknown): Field {
  return toField(value, "the value", 1);
}

/** Entries that are undefined are left out. */
export function tableFromPlain(object: object): FieldTable {
  return toTable(object, 0);
}

function toTable(object: object, depth: number): FieldTable {
  const inner = nested(depth, "invalid_argument");
  const table = new Map<string, Field>();
  for (const [name, value] of Object.entries(object)) {
    if (value !== undefined) table.set(name, toField(value, `field '${name}'`, inner));
  }
  return table;
}

function toField(value: unknown, what: string, depth: number): Field {
  if (value === null || value === undefined) return { type: "void", value: null };
  switch (typeof value) {
    case "string":
      return { type: "longstr", value: Buffer.from(value) };
    case "boolean":
      return { type: "bool", value };
    case "number":
      // pika 1.2 reads a long as unsigned.
      if (value < 0 && value === (value | 0)) return { type: "signedint", value };
      return Number.isSafeInteger(value) ? { type: "long", value: BigInt(value) } : { type: "double", value };
    case "bigint":
      if (BigInt.asIntN(64, value) !== value) throw unfit(what, "an integer wider than 64 bits");
      return { type: "long", value };
    case "object":
      return objectToField(value, what, depth);
    default:
      throw unfit(what, `a ${typeof value}`);
  }
}

function objectToField(value: object, what: string, depth: number): Field {
  if (value instanceof Uint8Array) {
    return { type: "binary", value: Buffer.from(value.buffer, value.byteOffset, value.length) };
  }
  if (value instanceof Date) {
    if (!(value.getTime() >= 0)) throw unfit(what, "an invalid date or one before 1970");
    return { type: "timestamp", value: BigInt(Math.floor(value.getTime() / 1000)) };
  }
  if (Array.isArray(value)) {
    const inner = nested(depth, "invalid_argument");
    return { type: "array", value: Array.from(value, (item) => toField(item, what, inner)) };
  }
  // A Map, Set or the like has no entries of its own and would silently become an empty table.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object") throw unfit(what, `a ${kind}`);
  return { type: "table", value: toTable(value, depth) };
}

function unfit(what: string, kind: string): WarrenError {
  return new WarrenError("invalid_argument", `${what} is ${kind}, which a field table cannot hold`);
}

/** The text of a string field; undefined for any other type. */
export function textOf(field: Field | undefined): string | undefined {
  return field?.type === "longstr" ? field.value.toString() : undefined;
}

/** The value of an integer field of any width; undefined for any other type. */
export function integerOf(field: Field | undefined): number | undefined {
  switch (field?.type) {
    case "byte":
    case "unsignedbyte":
    case "short":
    case "unsignedshort":
    case "signedint":
    case "unsignedint":
    case "long":
      return Number(field.value);
    default:
      return undefined;
  }
}
