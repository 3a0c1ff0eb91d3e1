import type { Fields } from "./replies.js";

/** The share of maxmemory at which publishers stop. The rest is for deliveries, retries and dead letters. */
const WATERMARK = 0.8;
/** The share of its machine's memory that stands in for maxmemory where none is set. A rewrite's fork needs the rest. */
const MACHINE_SHARE = 0.75;

export interface Memory {
  /** What Redis holds against maxmemory: all but its replication and AOF buffers. */
  readonly usedBytes: number;
  /** Redis's maxmemory. 0 when it has none. */
  readonly maxBytes: number;
  /** 0 when Redis tells neither a maxmemory nor its machine's memory. */
  readonly watermarkBytes: number;
}

export function memoryOf(info: Fields): Memory {
  const maxBytes = Number(info.maxmemory ?? 0);
  const limitBytes = maxBytes || Number(info.total_system_memory ?? 0) * MACHINE_SHARE;
  return {
    usedBytes: Number(info.used_memory ?? 0) - Number(info.mem_not_counted_for_evict ?? 0),
    maxBytes,
    watermarkBytes: Math.floor(limitBytes * WATERMARK),
  };
}

export function isAboveWatermark({ usedBytes, watermarkBytes }: Memory): boolean {
  return watermarkBytes > 0 && usedBytes > watermarkBytes;
}

/** How much one process may publish between two readings: little enough that several fit above the watermark. */
export function allowanceBytes({ watermarkBytes }: Memory): number {
  return watermarkBytes === 0 ? Number.POSITIVE_INFINITY : Math.min(4 * 1024 * 1024, watermarkBytes / WATERMARK / 64);
}

export function describeFullMemory(address: string): string {
  return (
    `Redis at ${address} is above ${WATERMARK * 100}% of its maxmemory, or with none set ` +
    `${Math.round(WATERMARK * MACHINE_SHARE * 100)}% of its machine's memory, so publishers are blocked. ` +
    "Consume or purge queues, or raise maxmemory."
  );
}
