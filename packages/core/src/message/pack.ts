// A pack is a burst of small, like messages stored as one stream entry; lua/store/pack.lua reads the same layout.
//
//   u8 version, u8 flags, u8 count
//   for each member, u16 envelope bytes and u16 body bytes of it and all before it
//   the members' envelopes
import { areAlike, bodySizeOf, FORMAT_VERSION, PACKED } from "./envelope.js";

/** A member's id is its pack's sequence number times this, plus its place. */
export const IDS_PER_PACK = 32;
/** A set of members fits a positive 32-bit mask. */
const MOST_MEMBERS = 31;
/** Fewer gain little, and are cheaper to requeue as entries of their own. */
const FEWEST_MEMBERS = 8;
const MOST_BYTES = 0xffff;

interface Packable {
  readonly envelope: Buffer;
}

function headerBytes(count: number): number {
  return 3 + 4 * count;
}

/** Where the first envelope starts, if a pack starts at `offset`. */
export function skipPackHeader(bytes: Buffer, offset: number): number {
  return (bytes[offset + 1] as number) & PACKED ? offset + headerBytes(bytes[offset + 2] as number) : offset;
}

function pack(members: readonly Packable[], size: number): Buffer {
  const count = members.length;
  const header = headerBytes(count);
  const bytes = Buffer.allocUnsafe(header + size);
  bytes[0] = FORMAT_VERSION;
  bytes[1] = PACKED;
  bytes[2] = count;
  let envelopeBytes = 0;
  let bodyBytes = 0;
  for (let member = 0; member < count; member++) {
    const { envelope } = members[member] as Packable;
    bytes.set(envelope, header + envelopeBytes);
    envelopeBytes += envelope.length;
    bodyBytes += bodySizeOf(envelope);
    bytes.writeUInt16BE(envelopeBytes, headerBytes(member));
    bytes.writeUInt16BE(bodyBytes, headerBytes(member) + 2);
  }
  return bytes;
}

/** Calls `emit` for each entry to store, in order, with the first message in it. */
export function packRuns<Item extends Packable>(
  messages: readonly Item[],
  emit: (entry: Buffer, first: Item) => void,
): void {
  for (let start = 0; start < messages.length; ) {
    const first = messages[start] as Item;
    const left = messages.length - start;
    // Packs of even size leave no stragglers at the end.
    const limit = start + Math.ceil(left / Math.ceil(left / MOST_MEMBERS));
    let end = start;
    let size = 0;
    for (; end < limit; end++) {
      const { envelope } = messages[end] as Item;
      if (!areAlike(first.envelope, envelope) || size + envelope.length > MOST_BYTES) break;
      size += envelope.length;
    }
    const isWorthPacking = end - start >= FEWEST_MEMBERS;
    emit(isWorthPacking ? pack(messages.slice(start, end), size) : first.envelope, first);
    start = isWorthPacking ? end : start + 1;
  }
}
