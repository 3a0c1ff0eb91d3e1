import type { Writable } from "node:stream";
import { Command } from "ioredis";

export type Argument = string | number | Buffer;

/** "$", up to ten digits, and two line ends. */
const MAX_FRAMING_BYTES = 15;
const UNCOPIED_BYTES = 16 * 1024;
const ARRAY = 0x2a;
const BULK = 0x24;

/** A command written straight into one buffer. ioredis's own encoder makes three pieces of every argument. */
export class Request extends Command {
  constructor(
    name: string,
    private readonly values: readonly Argument[],
  ) {
    super(name);
  }

  /** Large values, and what comes before them, are written to the socket here, uncopied. ioredis writes the rest. */
  override toWritable(socket: Writable): Buffer {
    const parts = this.values.map((value) => (typeof value === "number" ? String(value) : value));
    let capacity = this.name.length + (parts.length + 2) * MAX_FRAMING_BYTES;
    for (const part of parts) capacity += isLarge(part) ? 0 : Buffer.byteLength(part);
    const bytes = Buffer.allocUnsafe(capacity);
    let start = 0;
    let end = writeBulk(bytes, writeLength(bytes, 0, ARRAY, parts.length + 1), this.name);
    for (const part of parts) {
      if (!isLarge(part)) {
        end = writeBulk(bytes, end, part);
        continue;
      }
      end = writeLength(bytes, end, BULK, part.length);
      socket.write(bytes.subarray(start, end));
      socket.write(part);
      start = end;
      end = writeLineEnd(bytes, end);
    }
    return bytes.subarray(start, end);
  }
}

function isLarge(value: string | Buffer): boolean {
  return typeof value !== "string" && value.length >= UNCOPIED_BYTES;
}

function writeBulk(bytes: Buffer, at: number, value: string | Buffer): number {
  const length = typeof value === "string" ? Buffer.byteLength(value) : value.length;
  const start = writeLength(bytes, at, BULK, length);
  if (typeof value === "string") bytes.write(value, start);
  else bytes.set(value, start);
  return writeLineEnd(bytes, start + length);
}

function writeLength(bytes: Buffer, at: number, type: number, length: number): number {
  const digits = String(length);
  bytes[at] = type;
  for (let index = 0; index < digits.length; index++) bytes[at + 1 + index] = digits.charCodeAt(index);
  return writeLineEnd(bytes, at + 1 + digits.length);
}

function writeLineEnd(bytes: Buffer, at: number): number {
  bytes[at] = 0x0d;
  bytes[at + 1] = 0x0a;
  return at + 2;
}
