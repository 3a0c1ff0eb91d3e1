import { WarrenError } from "@warrenmq/base";

export const MAX_SHORT_STRING_BYTES = 255;
/** Up to here a loop beats `Buffer.copy` and `Buffer.write`, which make a view or leave JavaScript first. */
const LONGEST_LOOPED_COPY = 48;

/** Appends AMQP's big-endian primitives to a buffer that grows as needed. */
export class Writer {
  /** Replaced when it grows, so call `reserve` before reading this. */
  bytes: Buffer;
  length: number = 0;

  /** `capacity` mirrors `bytes.length`, which V8 is slow to read. */
  constructor(private capacity: number = 128) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  /** Makes room for `length` bytes, which the caller must fill, and returns where they start. */
  reserve(length: number): number {
    const start = this.length;
    this.length += length;
    if (this.length > this.capacity) {
      this.capacity = Math.max(this.length, this.capacity * 2);
      const grown = Buffer.allocUnsafe(this.capacity);
      this.bytes.copy(grown, 0, 0, start);
      this.bytes = grown;
    }
    return start;
  }

  uint8(value: number): void {
    const at = this.reserve(1);
    this.bytes.writeUInt8(value, at);
  }

  uint16(value: number): void {
    const at = this.reserve(2);
    this.bytes.writeUInt16BE(value, at);
  }

  uint32(value: number): void {
    const at = this.reserve(4);
    this.bytes.writeUInt32BE(value, at);
  }

  uint64(value: bigint): void {
    const at = this.reserve(8);
    this.bytes.writeBigUInt64BE(value, at);
  }

  raw(value: Uint8Array): void {
    const at = this.reserve(value.length);
    this.bytes.set(value, at);
  }

  range(source: Buffer, start: number, end: number): void {
    let at = this.reserve(end - start);
    const { bytes } = this;
    if (end - start > LONGEST_LOOPED_COPY) source.copy(bytes, at, start, end);
    else for (let index = start; index < end; index++) bytes[at++] = source[index] as number;
  }

  /** `what` names the value in the error for one that is too long. */
  shortString(value: string, what: string): void {
    if (value.length <= LONGEST_LOOPED_COPY && this.asciiShortString(value)) return;
    const length = Buffer.byteLength(value);
    if (length > MAX_SHORT_STRING_BYTES) {
      const message = `${what} is ${length} bytes long; the limit is ${MAX_SHORT_STRING_BYTES}`;
      throw new WarrenError("invalid_argument", message);
    }
    const at = this.reserve(1 + length);
    this.bytes[at] = length;
    this.bytes.write(value, at + 1);
  }

  longString(value: Uint8Array): void {
    this.uint32(value.length);
    this.raw(value);
  }

  /** Starts a table or array. Pass the result to `endSection`, which fills in the length. */
  beginSection(): number {
    return this.reserve(4);
  }

  endSection(start: number): void {
    this.bytes.writeUInt32BE(this.length - start - 4, start);
  }

  finish(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Writes nothing and returns false if the text is not ASCII. */
  private asciiShortString(value: string): boolean {
    const start = this.reserve(1 + value.length);
    const { bytes } = this;
    let allBits = 0;
    bytes[start] = value.length;
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      allBits |= code;
      bytes[start + 1 + index] = code;
    }
    if (allBits > 0x7f) this.length = start;
    return allBits <= 0x7f;
  }
}
