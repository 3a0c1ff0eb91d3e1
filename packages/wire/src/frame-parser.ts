import { borrowMemory } from "@warrenmq/base";
import { AmqpError } from "./amqp-error.js";
import { FRAME_END, FRAME_OVERHEAD_BYTES, FRAME_PREFIX_BYTES } from "./frame.js";

const LARGE_FRAME_BYTES = 32 * 1024;

export interface FrameHandler {
  /**
   * The payload is `bytes` from `start` to `end`. The parser never writes to it again. If `bytes` is borrowed
   * memory, it holds this frame alone, and the handler may give it back.
   */
  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void;
}

/**
 * Cuts a byte stream into frames, straight from the chunk in hand. A frame that spans chunks is copied, and so are the
 * small ones behind a large one, which would otherwise keep a whole chunk alive for a few bytes.
 * Once `push` has thrown, the frame boundaries are lost and the parser must not be used again.
 */
export class FrameParser {
  /** A frame that spans chunks, or just its prefix while the size is still unknown. */
  private partial: Buffer | undefined;
  private filled: number = 0;

  constructor(
    private readonly handler: FrameHandler,
    public frameMax: number,
  ) {}

  /** Says whether all of `chunk` was copied, so that nothing refers to it. */
  push(chunk: Buffer): boolean {
    let isCopied = (this.partial?.length ?? 0) >= LARGE_FRAME_BYTES;
    let offset = this.partial ? this.continuePartial(this.partial, chunk, 0) : 0;
    for (const end = chunk.length; offset < end; ) {
      const left = end - offset;
      const length = left < FRAME_PREFIX_BYTES ? FRAME_PREFIX_BYTES : this.frameLength(chunk, offset);
      if (length > left) {
        this.partial = borrowMemory(length);
        this.filled = chunk.copy(this.partial, 0, offset);
        break;
      }
      isCopied &&= length < LARGE_FRAME_BYTES;
      if (isCopied) this.emit(Buffer.from(chunk.subarray(offset, offset + length)), 0, length);
      else this.emit(chunk, offset, offset + length);
      offset += length;
    }
    return isCopied;
  }

  /** Returns the offset of the first byte of `chunk` that it did not take. */
  private continuePartial(partial: Buffer, chunk: Buffer, offset: number): number {
    const copied = chunk.copy(partial, this.filled, offset);
    this.filled += copied;
    if (this.filled < partial.length) return chunk.length;
    if (partial.length === FRAME_PREFIX_BYTES) {
      this.partial = borrowMemory(this.frameLength(partial, 0));
      partial.copy(this.partial);
      return this.continuePartial(this.partial, chunk, offset + copied);
    }
    this.partial = undefined;
    this.emit(partial, 0, partial.length);
    return offset + copied;
  }

  private frameLength(bytes: Buffer, offset: number): number {
    const size = bytes.readUInt32BE(offset + 3);
    // Like RabbitMQ, tolerate clients that forget to count the frame's own eight bytes.
    if (size > this.frameMax) {
      const limit = this.frameMax - FRAME_OVERHEAD_BYTES;
      throw new AmqpError("FRAME_ERROR", `frame too large: its payload is ${size} bytes and the limit is ${limit}`);
    }
    return size + FRAME_OVERHEAD_BYTES;
  }

  private emit(bytes: Buffer, start: number, end: number): void {
    if (bytes[end - 1] !== FRAME_END) throw new AmqpError("FRAME_ERROR", "invalid frame end marker");
    const channel = ((bytes[start + 1] as number) << 8) | (bytes[start + 2] as number);
    this.handler.onFrame(bytes[start] as number, channel, bytes, start + FRAME_PREFIX_BYTES, end - 1);
  }
}
