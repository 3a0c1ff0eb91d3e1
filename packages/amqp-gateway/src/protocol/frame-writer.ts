import type { Writable } from "node:stream";
import { Writer } from "@warrenmq/core";
import {
  BASIC_CLASS,
  CONTENT_HEADER_PREFIX_BYTES,
  type Content,
  FRAME_BODY,
  FRAME_END,
  FRAME_HEADER,
  FRAME_HEARTBEAT,
  FRAME_METHOD,
  FRAME_OVERHEAD_BYTES,
  FRAME_PREFIX_BYTES,
  type Message,
  MIN_FRAME_MAX,
} from "./frame.js";
import { encodeMethod } from "./method-codec.js";
import { type Method, methodId } from "./methods.js";

const DELIVER = methodId("basic.deliver");
const FLUSH_BYTES = 60 * 1024;
const MIN_BUFFER_BYTES = 256;
/** Body frames this large go to the socket as they are, uncopied. */
const UNCOPIED_BYTES = 16 * 1024;

/** Gathers the frames written in one turn of the event loop into one socket write. It holds no buffer while idle. */
export class FrameWriter {
  frameMax: number = MIN_FRAME_MAX;
  /** All bytes written so far other than deliveries. */
  replyBytes: number = 0;
  private pending: Writer | undefined;
  /** The last write's size is the guess for the next. */
  private capacity: number = MIN_BUFFER_BYTES;
  private corked: boolean = false;

  constructor(private readonly socket: Writable) {}

  /** Bytes that the peer has yet to take. */
  get backlogBytes(): number {
    return this.socket.writableLength + (this.pending?.length ?? 0);
  }

  method(channel: number, method: Method, content?: Content): void {
    const writer = this.writer();
    const start = writer.reserve(FRAME_PREFIX_BYTES);
    try {
      encodeMethod(writer, method);
    } catch (error) {
      writer.length = start;
      throw error;
    }
    endFrame(writer, start, FRAME_METHOD, channel);
    this.replyBytes += writer.length - start;
    if (!content) return;
    this.replyBytes += content.properties.length + content.body.length;
    this.content(channel, content);
  }

  /** basic.deliver, which comes once per message and so is laid out by hand. */
  deliver(channel: number, consumerTag: string, deliveryTag: number, redelivered: boolean, message: Message): void {
    const writer = this.writer();
    const start = writer.reserve(FRAME_PREFIX_BYTES);
    writer.uint32(DELIVER);
    writer.shortString(consumerTag, "the consumer tag");
    writer.uint32(Math.floor(deliveryTag / 2 ** 32));
    writer.uint32(deliveryTag >>> 0);
    writer.uint8(redelivered ? 1 : 0);
    writer.shortString(message.exchange, "the exchange name");
    writer.shortString(message.routingKey, "the routing key");
    endFrame(writer, start, FRAME_METHOD, channel);
    this.content(channel, message);
  }

  heartbeat(): void {
    const writer = this.writer();
    endFrame(writer, writer.reserve(FRAME_PREFIX_BYTES), FRAME_HEARTBEAT, 0);
  }

  /** Hands everything gathered to the socket now. */
  flush(): void {
    this.handOver();
    if (!this.corked) return;
    this.corked = false;
    this.socket.uncork();
  }

  private content(channel: number, { properties, body }: Content): void {
    let writer = this.writer();
    const header = writer.reserve(FRAME_PREFIX_BYTES + CONTENT_HEADER_PREFIX_BYTES);
    writer.bytes.writeUInt32BE(BASIC_CLASS << 16, header + FRAME_PREFIX_BYTES);
    writer.bytes.writeUInt32BE(0, header + FRAME_PREFIX_BYTES + 4);
    writer.bytes.writeUInt32BE(body.length, header + FRAME_PREFIX_BYTES + 8);
    writer.raw(properties);
    endFrame(writer, header, FRAME_HEADER, channel);

    const room = this.frameMax - FRAME_OVERHEAD_BYTES;
    for (let offset = 0; offset < body.length; offset += room) {
      const part = body.length <= room ? body : body.subarray(offset, offset + room);
      writePrefix(writer, writer.reserve(FRAME_PREFIX_BYTES), FRAME_BODY, channel, part.length);
      if (part.length < UNCOPIED_BYTES) writer.raw(part);
      else writer = this.passThrough(part);
      writer.uint8(FRAME_END);
    }
    if (writer.length >= FLUSH_BYTES) this.handOver();
  }

  private passThrough(part: Buffer): Writer {
    if (!this.corked) this.socket.cork();
    this.corked = true;
    this.handOver();
    if (this.socket.writable) this.socket.write(part);
    return this.writer();
  }

  private writer(): Writer {
    if (!this.pending) {
      this.pending = new Writer(this.capacity);
      process.nextTick(flushWriter, this);
    }
    return this.pending;
  }

  private handOver(): void {
    const { pending } = this;
    if (!pending) return;
    this.pending = undefined;
    this.capacity = Math.min(pending.length, FLUSH_BYTES) + MIN_BUFFER_BYTES;
    if (this.socket.writable) this.socket.write(pending.finish());
  }
}

function flushWriter(writer: FrameWriter): void {
  writer.flush();
}

function writePrefix({ bytes }: Writer, start: number, type: number, channel: number, size: number): void {
  bytes[start] = type;
  bytes[start + 1] = channel >> 8;
  bytes[start + 2] = channel;
  bytes.writeUInt32BE(size, start + 3);
}

/** Completes the frame whose prefix was reserved at `start`. */
function endFrame(writer: Writer, start: number, type: number, channel: number): void {
  writePrefix(writer, start, type, channel, writer.length - start - FRAME_PREFIX_BYTES);
  writer.uint8(FRAME_END);
}
