import { borrowMemory, giveBackMemory } from "@warrenmq/base";
import { AmqpError, BASIC_CLASS, CONTENT_HEADER_PREFIX_BYTES, type Message, type Method } from "@warrenmq/wire";
import type { RequestMemory } from "../connection/request-memory.js";

/** A basic.publish with its content. */
export interface Publish extends Message {
  readonly name: "publish";
  readonly mandatory: boolean;
  readonly immediate: boolean;
}

/** A basic.publish whose body is over the limit and is being thrown away. */
export interface OversizedPublish {
  readonly name: "oversized";
  readonly size: number;
}

const NO_BYTES = Buffer.alloc(0);

/** Joins a channel's basic.publish, content header and body frames. A body that came in one frame is not copied. */
export class ContentAssembler {
  private method: Method<"basic.publish"> | undefined;
  private properties: Buffer | undefined;
  private size: number = 0;
  private received: number = 0;
  private joined: Buffer | undefined;

  constructor(
    private readonly requestMemory: RequestMemory,
    private readonly maxMessageBytes: number,
  ) {}

  /** Sees every method of the channel, since none may come in the middle of a message. */
  onMethod(method: Method): void {
    if (this.method) throw this.unexpected("a method");
    if (method.name === "basic.publish") this.method = method;
  }

  onHeader(bytes: Buffer, start: number, end: number): Publish | OversizedPublish | undefined {
    if (!this.method || this.properties) throw this.unexpected("a content header");
    if (end - start < CONTENT_HEADER_PREFIX_BYTES + 2) throw new AmqpError("FRAME_ERROR", "content header too short");
    const classId = bytes.readUInt16BE(start);
    if (classId !== BASIC_CLASS) throw this.unexpected(`one for class ${classId}`);
    this.size = bytes.readUInt32BE(start + 4) * 2 ** 32 + bytes.readUInt32BE(start + 8);
    this.properties = bytes.subarray(start + CONTENT_HEADER_PREFIX_BYTES, end);
    if (this.size > this.maxMessageBytes) return { name: "oversized", size: this.size };
    return this.size === 0 ? this.complete(NO_BYTES) : undefined;
  }

  onBody(bytes: Buffer, start: number, end: number): Publish | undefined {
    if (!this.properties) throw this.unexpected("a content body");
    const offset = this.received;
    this.received += end - start;
    if (this.received > this.size) {
      throw new AmqpError("FRAME_ERROR", `the body is longer than the ${this.size} bytes that its header declared`);
    }
    if (this.size > this.maxMessageBytes) {
      if (this.received === this.size) this.reset();
      return undefined;
    }
    if (end - start === this.size) return this.complete(bytes.subarray(start, end));
    if (!this.joined) {
      this.requestMemory.addUnfinished(this.size);
      this.joined = borrowMemory(this.size);
    }
    bytes.copy(this.joined, offset, start, end);
    // If the parser borrowed memory, it was for this frame alone.
    giveBackMemory(bytes);
    return this.received === this.size ? this.complete(this.joined) : undefined;
  }

  reset(): void {
    if (this.joined) this.requestMemory.removeUnfinished(this.size);
    this.method = undefined;
    this.properties = undefined;
    this.joined = undefined;
    this.received = 0;
  }

  private complete(body: Buffer): Publish {
    const { exchange, routingKey, mandatory, immediate } = this.method as Method<"basic.publish">;
    const properties = this.properties as Buffer;
    this.reset();
    return { name: "publish", exchange, routingKey, mandatory, immediate, properties, body };
  }

  private unexpected(got: string): AmqpError {
    let expected = "method frame";
    if (this.method) expected = this.properties ? "content body" : `content header for class ${BASIC_CLASS}`;
    return new AmqpError("UNEXPECTED_FRAME", `expected ${expected}, got ${got} instead`);
  }
}
