export const SLOT_COUNT = 16_384;

/** The Cluster slot of a key or sharded channel: the CRC-16/XMODEM of its hash tag or, without one, of all of it. */
export function slotOf(key: string): number {
  const start = key.indexOf("{") + 1;
  const end = start > 0 ? key.indexOf("}", start) : 0;
  let crc = 0;
  for (const byte of Buffer.from(end > start ? key.slice(start, end) : key)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x11021 : 0);
  }
  return crc % SLOT_COUNT;
}
