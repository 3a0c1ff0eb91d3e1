import { setTimeout as sleep } from "node:timers/promises";
import { type Logger, warnUnlessClosed } from "@warrenmq/base";
import type { Listening, RedisClient } from "@warrenmq/redis";
import type { Partition } from "../partitions/partition.js";
import { type AuditTools, audit } from "./audit.js";
import { BackgroundTask } from "./background-task.js";
import type { Evictor } from "./eviction.js";
import type { Forwarder } from "./forwarder.js";

/** Scripts announce new timers, so these looks are only for announcements that were lost. */
const IDLE_TICK_MS = 5000;
const DEAF_TICK_MS = 250;
const IDLE_SWEEP_MS = 30_000;
/** A tick reports due chores for as long as they are being done. */
const CHORE_TICK_MS = 10;
/** While an outbox waits for a target. */
const SHORTEST_OUTBOX_REST_MS = 10;
const LONGEST_OUTBOX_REST_MS = 500;

export interface Tools extends AuditTools {
  readonly redis: RedisClient;
  readonly forwarder: Forwarder;
  readonly evictor: Evictor;
  readonly logger: Logger;
}

/** The upkeep of one partition: timers, chores, outboxes and evictions, none of which waits for another. */
export class PartitionDuty {
  private readonly ticking: BackgroundTask;
  private readonly auditing: BackgroundTask;
  /** By outbox. */
  private readonly forwarding = new Map<string, BackgroundTask>();
  private readonly onError: (error: unknown) => void;
  private readonly sweeping: BackgroundTask;
  private readonly announcements: Listening;
  private chores: string[] = [];

  constructor(
    private readonly partition: Partition,
    private readonly tools: Tools,
  ) {
    const onError = warnUnlessClosed(tools.logger, "Upkeep failed and will be tried again");
    this.ticking = new BackgroundTask(() => this.tick(), onError);
    this.auditing = new BackgroundTask(() => this.doChores(), onError);
    this.onError = onError;
    this.sweeping = new BackgroundTask(() => this.sweep(), onError);
    this.announcements = tools.redis.listen(partition.keys.wakeChannel, {
      onMessage: (delayMs) => this.ticking.runIn(Math.min(Number(String(delayMs)), IDLE_TICK_MS)),
      onListening: () => this.ticking.runIn(0),
      onLost: () => {
        this.ticking.runIn(DEAF_TICK_MS);
        // A failover may bring back what was evicted just before it.
        this.sweeping.runIn(DEAF_TICK_MS);
      },
    });
    this.ticking.runIn(DEAF_TICK_MS);
  }

  evictEnded(): void {
    this.sweeping.runIn(0);
  }

  stop(): void {
    this.announcements.stop();
    for (const task of [this.ticking, this.auditing, this.sweeping, ...this.forwarding.values()]) task.stop();
  }

  private async tick(): Promise<void> {
    const { nextInMs = IDLE_TICK_MS, chores, outboxes, errors } = (await this.partition.upkeep({ op: "tick" })).result;
    for (const error of errors ?? [])
      this.tools.logger.error({ error }, "A queue's timers failed, so it is being repaired");
    this.forward(new Set(outboxes));
    if (chores) {
      this.chores = chores;
      this.auditing.runIn(0);
      this.ticking.runIn(CHORE_TICK_MS);
    }
    this.ticking.runIn(Math.min(nextInMs, this.announcements.listening ? IDLE_TICK_MS : DEAF_TICK_MS));
  }

  private forward(outboxes: ReadonlySet<string>): void {
    for (const [name, task] of this.forwarding) {
      if (outboxes.has(name)) continue;
      task.stop();
      this.forwarding.delete(name);
    }
    for (const name of outboxes) {
      const create = (): BackgroundTask => new BackgroundTask((signal) => this.empty(name, signal), this.onError);
      this.forwarding.getOrInsertComputed(name, create).runIn(0);
    }
  }

  private async empty(outbox: string, signal: AbortSignal): Promise<void> {
    let restMs = SHORTEST_OUTBOX_REST_MS;
    while (!signal.aborted && !(await this.tools.forwarder.empty(this.partition, outbox))) {
      await sleep(restMs, undefined, { ref: false });
      restMs = Math.min(2 * restMs, LONGEST_OUTBOX_REST_MS);
    }
  }

  private async doChores(): Promise<void> {
    const { chores } = this;
    const audits: Promise<void>[] = [];
    for (let index = 0; index < chores.length; index += 2) {
      audits.push(audit(this.tools, this.partition, chores[index] as string, Number(chores[index + 1])));
    }
    await Promise.all(audits);
    // Those reported meanwhile are mostly the same ones. The next tick tells what is really left.
    this.chores = [];
  }

  private async sweep(): Promise<void> {
    await this.tools.evictor.sweep(this.partition);
    this.sweeping.runIn(IDLE_SWEEP_MS);
  }
}
