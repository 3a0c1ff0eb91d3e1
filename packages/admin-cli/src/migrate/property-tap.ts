const FRAME_HEAD_BYTES = 7;
const CONTENT_HEADER_FRAME = 2;
/** The class, the weight and the body size come before the properties. */
const PROPERTIES_OFFSET = 12;

/**
 * Picks the encoded properties of each message out of the bytes that a broker sends. amqplib only offers them decoded,
 * which loses the types of headers, the low bits of large integers, and strings that are not UTF-8.
 */
export class PropertyTap {
  readonly #found: Buffer[] = [];
  #partial: Buffer = Buffer.alloc(0);
  #bytesToSkip = 0;

  /** Must be given every byte, from the start of a frame on. */
  feed(chunk: Buffer): void {
    const bytes = this.#partial.length > 0 ? Buffer.concat([this.#partial, chunk]) : chunk;
    let start = this.#bytesToSkip;
    while (start + FRAME_HEAD_BYTES <= bytes.length) {
      const payloadEnd = start + FRAME_HEAD_BYTES + bytes.readUInt32BE(start + 3);
      if (bytes[start] === CONTENT_HEADER_FRAME) {
        if (payloadEnd > bytes.length) break;
        this.#found.push(Buffer.from(bytes.subarray(start + FRAME_HEAD_BYTES + PROPERTIES_OFFSET, payloadEnd)));
      }
      start = payloadEnd + 1;
    }
    this.#bytesToSkip = Math.max(0, start - bytes.length);
    this.#partial = bytes.subarray(start);
  }

  /** The properties of the oldest message not taken yet. */
  take(): Buffer {
    const properties = this.#found.shift();
    if (!properties) throw new Error("a message arrived whose properties were not seen");
    return properties;
  }
}
