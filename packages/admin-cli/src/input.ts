import { createReadStream } from "node:fs";
import { addAbortSignal } from "node:stream";
import { InvalidArgumentError } from "commander";
import { EXIT, Failure } from "./failure.js";
import type { Streams } from "./output/printer.js";

/** Reads a file, or standard input for "-". */
export async function readInput(
  path: string,
  stdin: Streams["stdin"],
  maxBytes: number,
  signal?: AbortSignal,
): Promise<Buffer> {
  // At a terminal, waiting for input that was simply forgotten looks like a hang.
  if (path === "-" && stdin.isTTY) {
    throw new Failure(EXIT.usage, "An argument is missing: give it, or pipe it to standard input. See --help.");
  }
  const source = path === "-" ? "standard input" : path;
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    const stream = path === "-" ? stdin : createReadStream(path);
    for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Failure(EXIT.data, `Cannot read ${source}: ${(error as Error).message}`);
  }
  return Buffer.concat(chunks);
}

const unparsable = (what: string, reason: string): Failure =>
  new Failure(EXIT.unavailable, `Could not parse JSON document in ${what}: ${reason}`);

export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw unparsable(what, (error as Error).message);
  }
}

export function parseJsonObject(text: string, what: string): Record<string, unknown> {
  const value = parseJson(text, what);
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw unparsable(what, "expected an object");
}

/** An option parser for whole numbers from `least` up. */
export function integer(least = Number.MIN_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (!/^-?\d+$/.test(text) || !Number.isSafeInteger(Number(text))) {
      throw new InvalidArgumentError("Expected a whole number.");
    }
    if (Number(text) < least) throw new InvalidArgumentError(`Expected ${least} or more.`);
    return Number(text);
  };
}
