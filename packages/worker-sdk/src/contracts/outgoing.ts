// Refuses at the publisher a body that would not be valid any more on arrival, such as a Date that has become text.
import { Content, InvalidBody } from "../messages/content.js";
import type { SendOptions } from "../messages/properties.js";
import { invalid } from "../options.js";
import type { RawMessage } from "../transport.js";
import { atMost } from "../waiting.js";
import type { AnyExchange } from "./exchange.js";
import type { Schema } from "./schema.js";

/** Later publishes wait behind an asynchronous schema. Past this, the message is left to its consumer's check. */
const LONGEST_CHECK_MS = 1000;

export function schemaForKey({ options }: AnyExchange, routingKey: string): Schema | undefined {
  const { schema, messages } = options;
  return messages && Object.hasOwn(messages, routingKey) ? messages[routingKey] : schema;
}

function survivesJson(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object") return typeof value === "string" || typeof value === "boolean";
  if (value === null) return true;
  if ("toJSON" in value) return false;
  if (Array.isArray(value)) return value.findIndex((item) => !survivesJson(item)) < 0;
  return Object.getPrototypeOf(value) === Object.prototype && Object.values(value).every(survivesJson);
}

/** `message` is `body` encoded. Throws, or for an asynchronous schema rejects. */
export function checkArrival(
  schema: Schema,
  body: unknown,
  options: SendOptions | undefined,
  message: RawMessage,
): Promise<void> | undefined {
  if ((options?.contentType ?? options?.contentEncoding) === undefined && survivesJson(body)) return undefined;
  const refuse = (error: unknown): never => {
    if (!(error instanceof InvalidBody)) throw error;
    const hint = "JSON turns a Date into text, and keeps no class, Map, Set, NaN or undefined";
    throw invalid(`the message would arrive with an ${error.message} (${hint})`);
  };
  try {
    const validating = new Content(message).validate(schema);
    return validating === undefined ? undefined : atMost(LONGEST_CHECK_MS, validating).catch(refuse);
  } catch (error) {
    return refuse(error);
  }
}
