import { type Logger, warnUnlessClosed } from "@warrenmq/base";
import type { Listening, RedisClient } from "@warrenmq/redis";
import type { Partition } from "../queues/partition.js";
import type { Vhosts } from "../vhost/vhosts.js";
import { audit } from "./audit.js";
import type { Evictor } from "./eviction.js";
import type { Forwarder } from "./forwarder.js";
import { Job } from "./job.js";

/** Scripts announce new timers, so these looks are only for announcements that were lost. */
const IDLE_TICK_MS = 5000;
const DEAF_TICK_MS = 250;
const IDLE_SWEEP_MS = 30_000;
/** A tick reports due chores for as long as they are being done. */
const CHORE_TICK_MS = 10;

export interface Tools {
  readonly redis: RedisClient;
  readonly vhosts: Vhosts;
  readonly forwarder: Forwarder;
  readonly evictor: Evictor;
  readonly logger: Logger;
}

/** The upkeep of one partition: timers, chores, the outbox and evictions, none of which waits for another. */
export class PartitionDuty {
  private readonly ticking: Job;
  private readonly auditing: Job;
  private readonly forwarding: Job;
  private readonly sweeping: Job;
  private readonly announcements: Listening;
  private chores: string[] = [];

  constructor(
    private readonly partition: Partition,
    private readonly tools: Tools,
  ) {
    const onError = warnUnlessClosed(tools.logger, "Upkeep failed and will be tried again");
    this.ticking = new Job(() => this.tick(), onError);
    this.auditing = new Job(() => this.doChores(), onError);
    this.forwarding = new Job(() => tools.forwarder.empty(partition), onError);
    this.sweeping = new Job(() => this.sweep(), onError);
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
    for (const job of [this.ticking, this.auditing, this.forwarding, this.sweeping]) job.stop();
  }

  private async tick(): Promise<void> {
    const { nextInMs = IDLE_TICK_MS, chores, outbox } = (await this.partition.upkeep({ op: "tick" })).result;
    if (outbox > 0) this.forwarding.runIn(0);
    if (chores) {
      this.chores = chores;
      this.auditing.runIn(0);
      this.ticking.runIn(CHORE_TICK_MS);
    }
    this.ticking.runIn(Math.min(nextInMs, this.announcements.listening ? IDLE_TICK_MS : DEAF_TICK_MS));
  }

  private async doChores(): Promise<void> {
    const { chores } = this;
    const audits: Promise<void>[] = [];
    for (let index = 0; index < chores.length; index += 2) {
      audits.push(audit(this.tools.vhosts, this.partition, chores[index] as string, Number(chores[index + 1])));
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
