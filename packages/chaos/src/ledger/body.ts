import { crc32 } from "node:zlib";
import { FLOWS } from "../flows.js";
import type { MessageId } from "./journal.js";

const USUAL_BYTES = 100;
/** Large enough to be stored apart from its stream entry. */
const LARGE_BYTES = 300_000;
const LARGE_ONE_IN = 2003;

export interface Stamp extends MessageId {
  readonly sentAt: number;
}

export function encodeBody({ flow, publisher, sequence, sentAt }: Stamp, bytes = USUAL_BYTES): Buffer {
  const body = Buffer.allocUnsafe(sequence % LARGE_ONE_IN === 50 ? LARGE_BYTES : bytes).fill(sequence & 0xff);
  body.writeUInt32LE(flow, 4);
  body.writeUInt32LE(publisher, 8);
  body.writeUInt32LE(sequence, 12);
  body.writeDoubleLE(sentAt, 16);
  body.writeUInt32LE(crc32(body.subarray(4)), 0);
  return FLOWS[flow]?.isBridged ? Buffer.from(JSON.stringify(body.toString("base64"))) : body;
}

/** Undefined if the body is not one that `encodeBody` made. */
export function decodeBody(flow: number, bytes: Buffer): Stamp | undefined {
  const body = FLOWS[flow]?.isBridged ? Buffer.from(bytes.toString().slice(1, -1), "base64") : bytes;
  if (body.length < USUAL_BYTES || body.readUInt32LE(0) !== crc32(body.subarray(4))) return undefined;
  return {
    flow: body.readUInt32LE(4),
    publisher: body.readUInt32LE(8),
    sequence: body.readUInt32LE(12),
    sentAt: body.readDoubleLE(16),
  };
}
