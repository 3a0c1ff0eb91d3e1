// Redis exits when it cannot write its log, and then nothing drains. So publishers are stopped while there is still
// room for what consumers write, and for the rewrite that gives the space back.
import { randomBytes } from "node:crypto";
import { rm, statfs, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "@warrenmq/base";
import { DISK_ALARM_KEY, type Link, parseInfo, RedisClient } from "@warrenmq/redis";

const MIB = 2 ** 20;
const CHECK_INTERVAL_MS = 100;
const CALL_TIMEOUT_MS = 1000;
/** The alarm expires unless renewed, so that it does not travel with a copy of the data. */
const ALARM_LIFE_MS = 60_000;
const REWRITE_RETRY_MS = 10_000;
const MAX_DEFAULT_MARGIN_BYTES = 256 * MIB;
const RESERVE_BYTES = 16 * MIB;
/** Less than this, and Redis is about to fail a write. */
const EXHAUSTED_BYTES = 2 * MIB;

export interface DiskSettings {
  readonly dataDirectory: string;
  /** What must stay free besides the room that the data needs. Default: 256 MiB, or an eighth of a smaller disk. */
  readonly diskMarginBytes: number | undefined;
}

const megabytes = (bytes: number): string => `${Math.round(bytes / MIB)} MB`;

export class DiskGuard {
  /** As of the latest check. */
  room: { freeBytes: number; neededBytes: number } | undefined;
  /** Holds space, which it gives up when another program has filled the disk. */
  readonly #reserveFile: string;
  readonly #stopping = new AbortController();
  #hasReserve = false;
  #rewriteAt = 0;
  #watching: Promise<void> | undefined;
  /** What this run of Redis was last told. */
  #told: { runId: string; isLow: boolean; mayRewrite: boolean; at: number } | undefined;

  constructor(
    private readonly settings: DiskSettings,
    private readonly logger: Logger,
  ) {
    this.#reserveFile = join(settings.dataDirectory, "disk-reserve");
  }

  /** Also for before each start of Redis, which needs room to write. */
  async releaseReserveIfFull(): Promise<void> {
    if ((await this.#measure()).freeBytes >= EXHAUSTED_BYTES) return;
    await rm(this.#reserveFile, { force: true });
    if (this.#hasReserve) {
      this.logger.error({}, `the disk that holds ${this.settings.dataDirectory} is full; consumers get its reserve`);
    }
    this.#hasReserve = false;
  }

  /** Resolves after the first check, so that a server on a low disk starts with the alarm raised. */
  async watch(url: string): Promise<void> {
    const redis = await RedisClient.connect(url, { name: "disk-guard" });
    const { signal } = this.#stopping;
    const check = async (): Promise<void> => {
      try {
        await this.releaseReserveIfFull();
        await redis.run(DISK_ALARM_KEY, { timeoutMs: CALL_TIMEOUT_MS }, (link) => this.#check(link));
      } catch {
        // Redis is down or out of memory. Both stop publishers and are reported, and the next check tries again.
      }
    };
    signal.addEventListener("abort", () => void redis.close());
    await check();
    this.#watching = (async () => {
      while (await sleep(CHECK_INTERVAL_MS, true, { signal }).catch(() => false)) await check();
    })();
  }

  async close(): Promise<void> {
    this.#stopping.abort();
    await this.#watching;
    await rm(this.#reserveFile, { force: true });
  }

  async #measure(): Promise<{ freeBytes: number; marginBytes: number }> {
    const { bavail, blocks, bsize } = await statfs(this.settings.dataDirectory);
    const marginBytes = this.settings.diskMarginBytes ?? Math.min(MAX_DEFAULT_MARGIN_BYTES, (blocks * bsize) / 8);
    return { freeBytes: bavail * bsize, marginBytes };
  }

  async #check(link: Link): Promise<void> {
    const info = parseInfo(await link.command("INFO", ["memory", "persistence"]));
    const { freeBytes, marginBytes } = await this.#measure();
    const dataBytes = Number(info.used_memory);
    // A rewrite takes at most the data's size, and the log gets as much again for draining.
    const neededBytes = 2 * dataBytes + marginBytes;
    this.room = { freeBytes, neededBytes };
    // So that the alarm does not flap.
    const isLow = freeBytes < neededBytes + (this.#told?.isLow ? marginBytes / 8 : 0);
    const mayRewrite = freeBytes > dataBytes + EXHAUSTED_BYTES;

    const told = this.#told?.runId === link.runId ? this.#told : undefined;
    const isExpiring = isLow && performance.now() - (told?.at ?? 0) > ALARM_LIFE_MS / 3;
    if (told?.isLow !== isLow || told.mayRewrite !== mayRewrite || isExpiring) {
      // A rewrite that does not fit would fill the disk, and end Redis.
      await link.command("CONFIG", ["SET", "auto-aof-rewrite-percentage", mayRewrite ? 100 : 0]);
      if (isLow)
        await link.command("SET", [DISK_ALARM_KEY, this.#describe(freeBytes, neededBytes), "PX", ALARM_LIFE_MS]);
      else await link.command("DEL", [DISK_ALARM_KEY]);
      this.#told = { runId: link.runId, isLow, mayRewrite, at: performance.now() };
    }

    // Most of a busy log is messages that have left. Dropping those early often spares publishers the alarm.
    const isWorthRewriting = Number(info.aof_current_size) > 1.5 * dataBytes + EXHAUSTED_BYTES;
    const hasJustFailed =
      info.aof_last_bgrewrite_status !== "ok" && performance.now() - this.#rewriteAt < REWRITE_RETRY_MS;
    const canRewrite = mayRewrite && info.aof_rewrite_in_progress === "0" && !hasJustFailed;
    if (freeBytes < neededBytes + marginBytes && isWorthRewriting && canRewrite) {
      this.#rewriteAt = performance.now();
      await link.command("BGREWRITEAOF", []);
    }
    if (!this.#hasReserve && freeBytes > neededBytes + 2 * RESERVE_BYTES) {
      this.#hasReserve = true;
      // Random, since a file system that compresses would set nothing aside for zeros.
      await writeFile(this.#reserveFile, Array(RESERVE_BYTES / MIB).fill(randomBytes(MIB)));
    }
  }

  #describe(freeBytes: number, neededBytes: number): string {
    return (
      `The disk that holds ${this.settings.dataDirectory} has ${megabytes(freeBytes)} free and Redis needs ` +
      `${megabytes(neededBytes)}, so publishers are blocked. Free some space, or consume or purge queues.`
    );
  }
}
