import { WarrenError } from "@warrenmq/base";

/** Reads AMQP's big-endian primitives from a range of a buffer. Reading past the range throws `malformed`. */
export class Reader {
  constructor(
    readonly bytes: Buffer,
    public offset: number = 0,
    readonly end: number = bytes.length,
  ) {}

  get done(): boolean {
    return this.offset === this.end;
  }

  /** Steps over `length` bytes and returns where they start. */
  skip(length: number): number {
    const start = this.offset;
    const left = this.end - start;
    if (length > left) throw new WarrenError("malformed", `a value needs ${length} bytes where only ${left} are left`);
    this.offset = start + length;
    return start;
  }

  uint8(): number {
    return this.bytes[this.skip(1)] as number;
  }

  uint16(): number {
    return this.bytes.readUInt16BE(this.skip(2));
  }

  uint32(): number {
    return this.bytes.readUInt32BE(this.skip(4));
  }

  uint64(): bigint {
    return this.bytes.readBigUInt64BE(this.skip(8));
  }

  shortString(): string {
    const start = this.skip(this.uint8());
    return start === this.offset ? "" : this.bytes.toString("utf8", start, this.offset);
  }

  /** A view of the source, not a copy. */
  longString(): Buffer {
    return this.bytes.subarray(this.skip(this.uint32()), this.offset);
  }

  /** Steps over a table or array and returns a reader confined to its contents. */
  section(): Reader {
    return new Reader(this.bytes, this.skip(this.uint32()), this.offset);
  }

  expectEnd(what: string): void {
    if (!this.done) throw new WarrenError("malformed", `${this.end - this.offset} stray bytes follow ${what}`);
  }
}
