import { createReadStream } from "node:fs";
import { InvalidArgumentError } from "commander";
import { EXIT, Failure } from "./failure.js";
import type { Context } from "./command.js";
import { addAbortSignal } from "node:stream";

/** Reads a file, or standard input for "-". */
export async function readInput({ stdin, signal }: Context, path: string, maxBytes: number): Promise<Buffer> {
  const source = path === "-" ? "standard input" : path;
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of addAbortSignal(signal, path === "-" ? stdin : createReadStream(path))) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Failure(EXIT.data, `Cannot read ${source}: ${(error as Error).message}`);
  }
  return Buffer.concat(chunks);
}

export function parseJsonObject(text: string, what: string): Record<string, unknown> {
  try {
    const value = JSON.parse(text);
    if (typeof value === "object" && value !== null && !Array.isArray(value)) return value;
    throw new Error("expected an object");
  } catch (error) {
    throw new Failure(EXIT.unavailable, `Could not parse JSON document in ${what}: ${(error as Error).message}`);
  }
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
