// How the members of a pack are named, read and acknowledged. lua/store/refs.lua spells the same refs.
import { IDS_PER_PACK, skipPackHeader } from "../message/pack.js";
import type { Settlements } from "./consumer-operations.js";

/** A message's stream entry, and its place in that if it is a pack, or else -1. */
export interface Place {
  readonly entry: string;
  readonly member: number;
}

export function refOf({ entry, member }: Place): string {
  if (member < 0) return entry;
  const [time, sequence, priority = ""] = entry.split(/[-@]/);
  return `${time}-${Number(sequence) * IDS_PER_PACK + member}@${priority}p`;
}

/** In a batch of deliveries, a ref of the form `pack:first:count` stands for that many members. */
export function isOfMembers(ref: string): boolean {
  return ref.includes(":");
}

/** `read` is given where each member's envelope starts, and returns where it ends. */
export function readMembers(
  ref: string,
  bytes: Buffer,
  start: number,
  read: (start: number, entry: string, member: number) => number,
): void {
  const [pack, first, count] = ref.split(":") as [string, string, string];
  let offset = skipPackHeader(bytes, start);
  for (let member = Number(first), end = member + Number(count); member < end; member++)
    offset = read(offset, pack, member);
}

export function encodeAcks(acked: readonly Place[]): Omit<Settlements, "others"> {
  const acks: string[] = [];
  let masks: Map<string, number> | undefined;
  for (const { entry, member } of acked) {
    if (member < 0) {
      acks.push(entry);
    } else {
      masks ??= new Map();
      masks.set(entry, (masks.get(entry) ?? 0) | (1 << member));
    }
  }
  return { acks, packAcks: masks && { refs: [...masks.keys()], masks: [...masks.values()] }, ackCount: acked.length };
}
