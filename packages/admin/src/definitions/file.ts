import { createRequire } from "node:module";
import { WarrenError } from "@warrenmq/base";
import type { ParseError } from "jsonc-parser";

export const MAX_DEFINITIONS_BYTES = 128 * 1024 * 1024;

// Loaded on demand, to keep them out of every process that only sends messages.
const load = createRequire(import.meta.url);

function faultAt(text: string, offset: number, fault: string): WarrenError {
  const before = text.slice(0, offset).split(/\r\n?|\n/);
  const place = `line ${before.length}, column ${(before.at(-1)?.length ?? 0) + 1}`;
  // The text itself is never quoted: it may be a password.
  return new WarrenError("invalid_argument", `the definitions are not valid JSON at ${place}: ${fault}`);
}

/** Reads JSON as editors and shells save it: with a byte order mark, comments or trailing commas. */
export function parseDefinitionsFile(bytes: Buffer): unknown {
  if (bytes.length > MAX_DEFINITIONS_BYTES) {
    throw new WarrenError("invalid_argument", `the definitions are larger than ${MAX_DEFINITIONS_BYTES} bytes`);
  }
  const { legacyHookDecode } = load(
    "@exodus/bytes/encoding-lite.js",
  ) as typeof import("@exodus/bytes/encoding-lite.js");
  const { parse, printParseErrorCode } = load("jsonc-parser") as typeof import("jsonc-parser");
  const text = legacyHookDecode(bytes);
  const garbled = text.search(/[\uFFFD\0]/);
  if (garbled >= 0) throw faultAt(text, garbled, "this is not UTF-8; save the file as UTF-8");

  const errors: ParseError[] = [];
  let document: unknown;
  try {
    document = parse(text, errors, { allowTrailingComma: true });
  } catch (cause) {
    throw new WarrenError("invalid_argument", "the definitions are nested too deeply", { cause });
  }
  const [first] = errors;
  if (!first) return document;
  const words = printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
  throw faultAt(text, first.offset, words.toLowerCase());
}
