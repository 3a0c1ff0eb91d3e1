// How the members of a pack are named and acknowledged.
import { IDS_PER_PACK } from "../message/pack.js";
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
