import type { RedisClient } from "@warrenmq/redis";

/** Redis holds a copy of each reply until it is sent, which counts against its memory. */
const MOST_BYTES_IN_FLIGHT = 2 * 1024 * 1024;

/** Reads large bodies, in the order asked for and a few megabytes at a time. */
export class BodyReader {
  private bytesInFlight = 0;
  private readonly waiting: { bytes: number; start(): void }[] = [];

  constructor(private readonly redis: RedisClient) {}

  /** Undefined if the message has left since its key was learned. */
  async read(key: string, bytes: number): Promise<Buffer | undefined> {
    if (this.bytesInFlight < MOST_BYTES_IN_FLIGHT) this.bytesInFlight += bytes;
    else await new Promise<void>((start) => this.waiting.push({ bytes, start }));
    try {
      return ((await this.redis.run(key, {}, (link) => link.command("GET", [key]))) as Buffer | null) ?? undefined;
    } finally {
      this.bytesInFlight -= bytes;
      this.startWaiting();
    }
  }

  private startWaiting(): void {
    while (this.bytesInFlight < MOST_BYTES_IN_FLIGHT) {
      const next = this.waiting.shift();
      if (!next) return;
      this.bytesInFlight += next.bytes;
      next.start();
    }
  }
}
