import { reasonOf } from "../errors.js";
import { invalid } from "../options.js";

export const JSON_TYPE = "application/json";
export const TEXT_TYPE = "text/plain";

/** Bytes have none. */
export function contentTypeOf(body: unknown): typeof JSON_TYPE | typeof TEXT_TYPE | undefined {
  if (typeof body === "string") return TEXT_TYPE;
  return ArrayBuffer.isView(body) || body instanceof ArrayBuffer ? undefined : JSON_TYPE;
}

/** The result may share memory with `body`. */
export function encodeBody(body: unknown): Buffer {
  if (body instanceof Buffer) return body;
  if (typeof body === "string") return Buffer.from(body);
  if (ArrayBuffer.isView(body)) return Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  if (body instanceof ArrayBuffer) return Buffer.from(body);
  let json: string | undefined;
  try {
    json = JSON.stringify(body);
  } catch (error) {
    throw invalid(`the body cannot be written as JSON: ${reasonOf(error)}`);
  }
  // NaN, Infinity and an invalid Date would silently become null.
  if (json === "null" && body !== null) throw invalid(`the body cannot be written as JSON: ${String(body)}`);
  if (json !== undefined && json !== "{}") return Buffer.from(json);
  // A Map, or a promise that was not awaited, would silently become an empty object.
  const kind = Object.prototype.toString.call(body).slice("[object ".length, -1);
  if (json === undefined || kind !== "Object") throw invalid(`the body must be text, bytes or JSON data, not ${kind}`);
  return Buffer.from(json);
}

const ANY_JSON = /^[^;]*[/+]json\s*(;|$)/i;
const ANY_TEXT = /^text\//i;
const OTHER_CHARSET = /;\s*charset=(?!"?(utf-?8|us-ascii))/i;
const NO_ENCODING = /^(utf-?8|identity|)$/i;

/** What is compressed, or in another character set, stays bytes. Throws a SyntaxError for bad JSON. */
export function decodeBody(raw: Buffer, contentType: string | undefined, encoding: string | undefined): unknown {
  if (contentType === undefined || (encoding !== undefined && !NO_ENCODING.test(encoding))) return raw;
  if (contentType === JSON_TYPE) return parseJson(raw);
  if (OTHER_CHARSET.test(contentType)) return raw;
  if (ANY_JSON.test(contentType)) return parseJson(raw);
  return ANY_TEXT.test(contentType) ? raw.toString() : raw;
}

/** An empty body is how a call carries undefined. */
function parseJson(raw: Buffer): unknown {
  return raw.length === 0 ? undefined : JSON.parse(raw.toString());
}

/** Many AMQP clients send JSON with no content type, so a schema gets that if the bytes parse. */
export function decodeUnlabelled(raw: Buffer): unknown {
  try {
    return JSON.parse(raw.toString());
  } catch {
    return raw;
  }
}
