import { takeTurns } from "@warrenmq/base";
import { badRequest } from "./errors.js";

/** Leaves room for a field table of the greatest depth. */
const MAX_DEPTH = 100;
const MAX_VALUES = 20_000;
const SCANNED_AT_ONCE = 256 * 1024;

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** Refuses JSON that would be costly to parse and to work with, from its bytes alone. */
class ShapeCheck {
  #depth = 0;
  #values = 0;
  #isInString = false;
  #isEscaped = false;

  scan(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at];
      if (this.#isEscaped) this.#isEscaped = false;
      else if (byte === QUOTE) this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = byte === BACKSLASH;
      else if (byte === COMMA) this.#values++;
      else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) this.#depth--;
      else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        this.#values++;
        if (++this.#depth > MAX_DEPTH) throw badRequest(`The JSON nests deeper than ${MAX_DEPTH} levels`);
      }
    }
    if (this.#values > MAX_VALUES) throw badRequest(`The JSON holds more than ${MAX_VALUES} values`);
  }
}

/** An empty body counts as an empty object. */
export async function parseJson(bytes: Buffer): Promise<unknown> {
  const shape = new ShapeCheck();
  for (let start = 0; start < bytes.length; start += SCANNED_AT_ONCE) {
    shape.scan(bytes.subarray(start, start + SCANNED_AT_ONCE));
    await takeTurns();
  }
  try {
    const utf8 = new TextDecoder("utf-8", { fatal: true });
    let text = "";
    for (let start = 0; start < bytes.length; start += SCANNED_AT_ONCE) {
      text += utf8.decode(bytes.subarray(start, start + SCANNED_AT_ONCE), { stream: true });
      await takeTurns();
    }
    text = (text + utf8.decode()).trim();
    await takeTurns();
    const value = JSON.parse(text || "{}");
    await takeTurns();
    return value;
  } catch (error) {
    // The parser's own message quotes the text, which may hold a password.
    const position = /at position \d+/.exec((error as Error).message);
    throw badRequest(`The body is not valid JSON in UTF-8${position ? `: see the text ${position[0]}` : ""}`);
  }
}
