import { borrowMemory, LARGEST_UNPOOLED_BYTES } from "@warrenmq/base";

/** Every socket of this thread reads into it, and each read is copied out at once. */
const scratch = Buffer.allocUnsafeSlow(64 * 1024);

const CARRIAGE_RETURN = 0x0d;
const LINE_FEED = 0x0a;
const LINE_END_BYTES = 2;
const ZERO = 0x30;
/** The RESP3 types whose line gives the length of the bytes that follow it. */
const SIZED_TYPES = new Set(Buffer.from("$=!"));

/**
 * Cuts what Redis sends into chunks for ioredis, so that each large value is one chunk, read straight into its final
 * memory. Left alone, Node allocates for each read and ioredis again to join them, and that garbage sets off a full
 * collection every few megabytes.
 */
export class Chunker {
  /** A large value and its line end, while it is being filled. */
  private large: Buffer | undefined;
  /** What is still to come of the current value and its line end. */
  private missing = 0;
  private line: "none" | "plain" | "length" = "none";
  private length = 0;

  constructor(private readonly emit: (chunk: Buffer) => void) {}

  /** Where the socket is to put its next read. */
  readonly buffer = (): Buffer =>
    this.large && this.missing >= scratch.length ? this.large.subarray(-this.missing) : scratch;

  readonly callback = (count: number, bytes: Uint8Array): true => {
    if (bytes === scratch) this.cut(count);
    else this.fill(count);
    return true;
  };

  private cut(end: number): void {
    let start = 0;
    for (let at = 0; at < end; ) {
      if (this.large) {
        const count = scratch.copy(this.large, this.large.length - this.missing, at, end);
        at += count;
        start = at;
        this.fill(count);
      } else if (this.missing > 0) {
        const count = Math.min(this.missing, end - at);
        at += count;
        this.missing -= count;
      } else {
        this.scan(scratch[at++] as number);
        if (this.missing <= LARGEST_UNPOOLED_BYTES + LINE_END_BYTES) continue;
        this.large = borrowMemory(this.missing);
        this.emit(Buffer.from(scratch.subarray(start, at)));
        start = at;
      }
    }
    if (start < end) this.emit(Buffer.from(scratch.subarray(start, end)));
  }

  /** Takes one byte of a line. */
  private scan(byte: number): void {
    if (this.line === "none") {
      this.line = SIZED_TYPES.has(byte) ? "length" : "plain";
      this.length = 0;
    } else if (byte === LINE_FEED) {
      if (this.line === "length") this.missing = this.length + LINE_END_BYTES;
      this.line = "none";
    } else if (this.line === "length" && byte !== CARRIAGE_RETURN) {
      // Anything but a digit, as in the "$-1" of a null, means that no bytes follow.
      if (byte < ZERO || byte > ZERO + 9) this.line = "plain";
      this.length = this.length * 10 + byte - ZERO;
    }
  }

  private fill(count: number): void {
    const large = this.large as Buffer;
    this.missing -= count;
    if (this.missing > 0) return;
    this.large = undefined;
    this.emit(large);
  }
}
