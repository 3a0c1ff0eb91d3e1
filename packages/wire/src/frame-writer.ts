import type { Writable } from "node:stream";
import { giveBackMemory } from "@warrenmq/base";
import {
  BASIC_CLASS,
  type Content,
  FRAME_BODY,
  FRAME_END,
  FRAME_HEADER,
  FRAME_HEARTBEAT,
  FRAME_METHOD,
  FRAME_OVERHEAD_BYTES,
  FRAME_PREFIX_BYTES,
  MIN_FRAME_MAX,
} from "./frame.js";
import { encodeMethod } from "./method-codec.js";
import { type Method, methodId } from "./methods.js";
import { Writer } from "./writer.js";

const DELIVER = methodId("basic.deliver");
const FLUSH_BYTES = 56 * 1024;
const MIN_BUFFER_BYTES = 256;
/** Body frames this large go to the socket as they are, uncopied. */
const UNCOPIED_BYTES = 4 * 1024;

/** A message whose parts lie in one buffer, already in AMQP's encoding. */
interface MessageBytes {
  readonly bytes: Buffer;
  /** The exchange and routing key, as two short strings. */
  readonly routeStart: number;
  readonly routeEnd: number;
  readonly propertiesStart: number;
  readonly propertiesEnd: number;
  readonly bodyStart: number;
  readonly end: number;
  readonly bodySize: number;
  /** A body that lies elsewhere. */
  readonly externalBody: Buffer | undefined;
}

/** Gathers the frames written in one turn of the event loop into one socket write. It holds no buffer while idle. */
export class FrameWriter {
  frameMax: number = MIN_FRAME_MAX;
  /** All bytes written so far other than deliveries. */
  replyBytes: number = 0;
  private pending: Writer | undefined;
  /** The last write's size is the guess for the next. */
  private capacity: number = MIN_BUFFER_BYTES;
  private corked: boolean = false;
  private isFlushDue: boolean = false;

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
    const { properties, body } = content;
    this.replyBytes += properties.length + body.length;
    this.header(channel, body.length, properties, 0, properties.length);
    this.body(channel, body, 0, body.length);
  }

  /**
   * basic.deliver, which comes once per message, so its parts are copied straight from the stored bytes.
   * A large body in borrowed memory is given back once it is sent.
   */
  deliver(
    channel: number,
    consumerTag: Buffer,
    deliveryTag: number,
    redelivered: boolean,
    message: MessageBytes,
    editedProperties?: Buffer,
  ): void {
    const { bytes, bodySize } = message;
    const writer = this.writer();
    const start = writer.reserve(FRAME_PREFIX_BYTES);
    writer.uint32(DELIVER);
    writer.uint8(consumerTag.length);
    writer.raw(consumerTag);
    writer.uint32(Math.floor(deliveryTag / 2 ** 32));
    writer.uint32(deliveryTag >>> 0);
    writer.uint8(redelivered ? 1 : 0);
    writer.range(bytes, message.routeStart, message.routeEnd);
    endFrame(writer, start, FRAME_METHOD, channel);

    if (editedProperties) this.header(channel, bodySize, editedProperties, 0, editedProperties.length);
    else this.header(channel, bodySize, bytes, message.propertiesStart, message.propertiesEnd);
    const { externalBody } = message;
    if (externalBody) this.borrowedBody(channel, externalBody);
    else this.body(channel, bytes, message.bodyStart, message.end);
  }

  heartbeat(): void {
    const writer = this.writer();
    endFrame(writer, writer.reserve(FRAME_PREFIX_BYTES), FRAME_HEARTBEAT, 0);
  }

  /** Hands everything gathered to the socket now. */
  flush(): void {
    this.isFlushDue = false;
    this.handOver();
    if (!this.corked) return;
    this.corked = false;
    this.socket.uncork();
  }

  private header(channel: number, bodySize: number, properties: Buffer, start: number, end: number): void {
    const writer = this.writer();
    const frame = writer.reserve(FRAME_PREFIX_BYTES);
    // The class and its unused weight, then the two halves of the size.
    writer.uint32(BASIC_CLASS << 16);
    writer.uint32(0);
    writer.uint32(bodySize);
    writer.range(properties, start, end);
    endFrame(writer, frame, FRAME_HEADER, channel);
  }

  private body(channel: number, bytes: Buffer, start: number, end: number): void {
    let writer = this.writer();
    const room = this.frameMax - FRAME_OVERHEAD_BYTES;
    for (let offset = start; offset < end; offset += room) {
      const size = Math.min(room, end - offset);
      writePrefix(writer, writer.reserve(FRAME_PREFIX_BYTES), FRAME_BODY, channel, size);
      if (size < UNCOPIED_BYTES) writer.range(bytes, offset, offset + size);
      else writer = this.passThrough(bytes.subarray(offset, offset + size));
      writer.uint8(FRAME_END);
    }
    if (writer.length >= FLUSH_BYTES) this.handOver();
  }

  private borrowedBody(channel: number, body: Buffer): void {
    this.body(channel, body, 0, body.length);
    // Something must follow the body, if only an empty write, to tell when the socket is done with it.
    this.writer();
    this.handOver((error) => error || giveBackMemory(body));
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
      if (!this.isFlushDue) flushSoon(this);
      this.isFlushDue = true;
    }
    return this.pending;
  }

  /** `onSent` is called once the socket is done with all that has been written so far. */
  private handOver(onSent?: (error: unknown) => void): void {
    const { pending } = this;
    if (!pending) return;
    this.pending = undefined;
    // A full buffer ends with the message that filled it, and must not have to grow for that.
    this.capacity = MIN_BUFFER_BYTES + (pending.length < FLUSH_BYTES ? pending.length : FLUSH_BYTES + UNCOPIED_BYTES);
    if (this.socket.writable) this.socket.write(pending.finish(), onSent);
  }
}

/** One reply from Redis wakes many connections, and one tick serves them all. */
const unflushed: FrameWriter[] = [];

function flushSoon(writer: FrameWriter): void {
  if (unflushed.push(writer) === 1) process.nextTick(flushAll);
}

function flushAll(): void {
  for (const writer of unflushed.splice(0)) writer.flush();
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
