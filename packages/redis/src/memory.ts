import type { Fields } from "./replies.js";

/** The share of maxmemory at which publishers stop. The rest is for deliveries, retries and dead letters. */
const WATERMARK = 0.8;

export interface Memory {
  /** What Redis holds against maxmemory: all but its replication and AOF buffers. */
  readonly usedBytes: number;
  /** 0 when there is no limit. */
  readonly maxBytes: number;
  /** 0 when there is no limit. */
  readonly watermarkBytes: number;
}

export function memoryOf(info: Fields): Memory {
  const maxBytes = Number(info.maxmemory ?? 0);
  return {
    usedBytes: Number(info.used_memory ?? 0) - Number(info.mem_not_counted_for_evict ?? 0),
    maxBytes,
    watermarkBytes: Math.floor(maxBytes * WATERMARK),
  };
}

export function isAboveWatermark({ usedBytes, maxBytes, watermarkBytes }: Memory): boolean {
  return maxBytes > 0 && usedBytes > watermarkBytes;
}

/** How much one process may publish between two readings: little enough that several fit above the watermark. */
export function allowanceBytes({ maxBytes }: Memory): number {
  return maxBytes === 0 ? Number.POSITIVE_INFINITY : Math.min(4 * 1024 * 1024, maxBytes / 64);
}

export function describeFullMemory(address: string): string {
  return (
    `Redis at ${address} is above ${WATERMARK * 100}% of its maxmemory, so publishers are blocked. ` +
    "Consume or purge queues, or raise maxmemory."
  );
}
