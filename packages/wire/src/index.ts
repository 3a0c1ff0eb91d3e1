export { AmqpError, fitShortString } from "./amqp-error.js";
export type { Field, FieldTable } from "./field.js";
export { decodeTable, EMPTY_TABLE, encodeTable, MAX_TABLE_DEPTH, readTable, writeTable } from "./field-table.js";
export {
  BASIC_CLASS,
  CONTENT_HEADER_PREFIX_BYTES,
  type Content,
  FRAME_BODY,
  FRAME_END,
  FRAME_HEADER,
  FRAME_HEARTBEAT,
  FRAME_METHOD,
  type Message,
  MIN_FRAME_MAX,
  PROTOCOL_HEADER,
} from "./frame.js";
export { type FrameHandler, FrameParser } from "./frame-parser.js";
export { FrameWriter } from "./frame-writer.js";
export { decodeMethod, encodeMethod } from "./method-codec.js";
export { METHODS, type Method, type MethodName } from "./methods.js";
export { fromPlain, integerOf, tableFromPlain, tableToPlain, textOf, toPlain } from "./plain.js";
export {
  decodeProperties,
  editProperties,
  encodeProperties,
  PROPERTY_FLAGS,
  type Properties,
  type PropertyEdits,
  readProperty,
  type ScannedProperties,
  scanProperties,
} from "./properties.js";
export { Reader } from "./reader.js";
export { MAX_SHORT_STRING_BYTES, Writer } from "./writer.js";
