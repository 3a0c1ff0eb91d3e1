import { Command } from "ioredis";

export const SLOT_COUNT = 16_384;

const MAX_REMEMBERED_KEYS = 10_000;
const remembered = new Map<string, number>();

/** The Cluster slot of a key or sharded channel. */
export function slotOf(key: string): number {
  let slot = remembered.get(key);
  if (slot === undefined) {
    if (remembered.size >= MAX_REMEMBERED_KEYS) remembered.clear();
    slot = new Command("get", [key]).getSlot() as number;
    remembered.set(key, slot);
  }
  return slot;
}
