/** A frame is a type octet, a 16-bit channel, a 32-bit payload size, the payload and an end octet. */
export const FRAME_METHOD = 1;
export const FRAME_HEADER = 2;
export const FRAME_BODY = 3;
export const FRAME_HEARTBEAT = 8;
export const FRAME_END = 0xce;

export const FRAME_PREFIX_BYTES = 7;
export const FRAME_OVERHEAD_BYTES = FRAME_PREFIX_BYTES + 1;
/** The smallest frame_max that the protocol allows. */
export const MIN_FRAME_MAX = 4096;

/** A content header's payload: class id, an unused weight, the 64-bit body size, then the properties. */
export const CONTENT_HEADER_PREFIX_BYTES = 12;
export const BASIC_CLASS = 60;

export const PROTOCOL_HEADER: Buffer = Buffer.from("AMQP\x00\x00\x09\x01", "latin1");

export interface Content {
  readonly properties: Buffer;
  readonly body: Buffer;
}

export interface Message extends Content {
  readonly exchange: string;
  readonly routingKey: string;
}
