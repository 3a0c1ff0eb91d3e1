import { createRequire } from "node:module";
import { WarrenError } from "@warrenmq/base";
import type { JSONVisitor } from "jsonc-parser";

export const MAX_DEFINITIONS_BYTES = 128 * 1024 * 1024;

/** An export of the largest size has about seven million. Each takes some fifty bytes of memory, however short it is. */
const MAX_VALUES = 10_000_000;
const MAX_DEPTH = 100;

// Loaded on demand, to keep them out of every process that only sends messages.
const load = createRequire(import.meta.url);

function faultAt(text: string, offset: number, fault: string): WarrenError {
  const before = text.slice(0, offset).split(/\r\n?|\n/);
  const place = `line ${before.length}, column ${(before.at(-1)?.length ?? 0) + 1}`;
  // The text itself is never quoted: it may be a password.
  return new WarrenError("invalid_argument", `the definitions are not valid JSON at ${place}: ${fault}`);
}

/** Too high by the commas and brackets inside strings. */
function countValues(text: string): number {
  let count = 0;
  for (const mark of "{[,") for (let at = text.indexOf(mark); at >= 0; at = text.indexOf(mark, at + 1)) count++;
  return count;
}

/** Reads JSON as editors and shells save it: with a byte order mark, comments or trailing commas. */
export function parseDefinitionsFile(bytes: Buffer): unknown {
  if (bytes.length > MAX_DEFINITIONS_BYTES) {
    throw new WarrenError("invalid_argument", `the definitions are larger than ${MAX_DEFINITIONS_BYTES} bytes`);
  }
  const { legacyHookDecode } = load(
    "@exodus/bytes/encoding-lite.js",
  ) as typeof import("@exodus/bytes/encoding-lite.js");
  const { parse, printParseErrorCode, visit } = load("jsonc-parser") as typeof import("jsonc-parser");
  const text = legacyHookDecode(bytes);
  const garbled = text.search(/[\uFFFD\0]/);
  if (garbled >= 0) throw faultAt(text, garbled, "this is not UTF-8; save the file as UTF-8");

  if (countValues(text) > MAX_VALUES) {
    throw new WarrenError("invalid_argument", `the definitions hold more than ${MAX_VALUES} values`);
  }

  let depth = 0;
  const enter = (): void => {
    if (++depth > MAX_DEPTH) throw new WarrenError("invalid_argument", "the definitions are nested too deeply");
  };
  const leave = (): void => void depth--;
  // This pass stops at the first fault, where the parser would collect one for every byte that follows.
  const checks: JSONVisitor = {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onObjectEnd: leave,
    onArrayEnd: leave,
    onError(code, offset) {
      throw faultAt(
        text,
        offset,
        printParseErrorCode(code)
          .replace(/\B[A-Z]/g, " $&")
          .toLowerCase(),
      );
    },
  };
  visit(text, checks, { allowTrailingComma: true });
  return parse(text, [], { allowTrailingComma: true });
}
