import { isUtf8 } from "node:buffer";
import {
  encodeProperties,
  type Field,
  type FieldTable,
  type Properties,
  tableFromPlain,
  toPlain,
} from "@warrenmq/wire";
import { invalid } from "./checks.js";
import type { Arguments } from "./rows.js";

const PROPERTY_NAMES: ReadonlyMap<string, keyof Properties> = new Map([
  ["content_type", "contentType"],
  ["content_encoding", "contentEncoding"],
  ["headers", "headers"],
  ["delivery_mode", "deliveryMode"],
  ["priority", "priority"],
  ["correlation_id", "correlationId"],
  ["reply_to", "replyTo"],
  ["expiration", "expiration"],
  ["message_id", "messageId"],
  ["timestamp", "timestamp"],
  ["type", "type"],
  ["user_id", "userId"],
  ["app_id", "appId"],
  ["cluster_id", "clusterId"],
]);

export const isPropertyName = (name: string): boolean => PROPERTY_NAMES.has(name);

function integerToJson(value: bigint): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

function fieldToJson(field: Field): unknown {
  switch (field.type) {
    case "long":
    case "timestamp":
      return integerToJson(field.value);
    case "longstr":
    case "binary":
      return payloadToJson(field.value).payload;
    case "array":
      return field.value.map(fieldToJson);
    case "table":
      return tableToJson(field.value);
    default:
      return toPlain(field);
  }
}

/** What JSON has no type for becomes a string: an integer beyond 2^53 in digits, bytes that are no text in base64. */
export function tableToJson(table: FieldTable): Arguments {
  return Object.fromEntries(Array.from(table, ([name, field]) => [name, fieldToJson(field)]));
}

export function payloadToJson(body: Buffer): { payload: string; payload_encoding: "string" | "base64" } {
  return isUtf8(body)
    ? { payload: body.toString(), payload_encoding: "string" }
    : { payload: body.toString("base64"), payload_encoding: "base64" };
}

/** Under the names of RabbitMQ's HTTP API. */
export function propertiesToJson(properties: Properties): Arguments {
  const json: Record<string, unknown> = {};
  for (const [name, key] of PROPERTY_NAMES) {
    const value = properties[key];
    if (typeof value === "object") json[name] = tableToJson(value);
    else if (value !== undefined) json[name] = typeof value === "bigint" ? integerToJson(value) : value;
  }
  return json;
}

export function propertiesFromJson(json: Arguments): Properties {
  const properties: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(json)) {
    const key = PROPERTY_NAMES.get(name);
    if (!key) throw invalid(`unknown property '${name}', expected one of ${[...PROPERTY_NAMES.keys()].join(", ")}`);
    if (value === null || value === undefined) continue;
    if (key === "headers") {
      if (typeof value !== "object" || (Array.isArray(value) && value.length > 0)) {
        throw invalid("headers must be a JSON object");
      }
      properties[key] = tableFromPlain(value);
    } else {
      properties[key] = key === "timestamp" && Number.isInteger(value) ? BigInt(value as number) : value;
    }
  }
  // Encoding checks each value's type and size.
  encodeProperties(properties);
  return properties;
}
