import type { Alarm, Alarms } from "./alarms.js";
import { readDiskAlarm } from "./disk.js";
import { PrimaryLink } from "./link.js";
import { allowanceBytes, describeFullMemory, isAboveWatermark, memoryOf } from "./memory.js";
import type { Access, NodeConnection } from "./node-connection.js";
import { Reading } from "./reading.js";
import { Reconnector } from "./reconnector.js";
import { describeMissingReplicas, InSyncReplicas, maxLagMs, replicasOf } from "./replicas.js";
import { parseInfo } from "./replies.js";
import { type NodeSettings, readSettings, unsafeRedis } from "./settings.js";
import { Subscriber } from "./subscriber.js";
import { ticksIn } from "./ticks.js";
import { addressOf, type Endpoint } from "./url.js";

const INFO_MAX_AGE_MS = 250;
const SETTINGS_MAX_AGE_MS = 4000;
const WAIT_ROUND_MS = 100;
const UNREACHABLE_TICKS = ticksIn(1000);

export interface Durability {
  /** Refuse a Redis that could lose confirmed messages. */
  strict: boolean;
  /** The fewest replicas that must hold a write. Undefined means 1 under Sentinel, and otherwise 0. */
  minReplicas: number | undefined;
}

/** What a primary needs to know of the client it belongs to. */
export interface PrimaryContext {
  readonly kind: "single" | "sentinel" | "cluster";
  readonly access: Access;
  readonly alarms: Alarms;
  readonly idleCheckMs: number;
  durability(): Durability;
  /** Asks whether the primaries are still the same. */
  refreshSlotMap(): void;
  onMessage(channel: Buffer, message: Buffer): void;
  onChannelsLost(subscriber: Subscriber): void;
}

/** One primary: our connections to it, and what we know of its memory, replicas and settings. */
export class Primary {
  readonly address: string;
  /** WAIT holds up everything behind it on its connection, so calls that need it have their own. */
  readonly durable: Reconnector<PrimaryLink>;
  readonly plain: Reconnector<PrimaryLink>;
  readonly subscriber: Reconnector<Subscriber>;
  readonly info = new Reading(INFO_MAX_AGE_MS, () => this.readInfo());
  readonly settings = new Reading(SETTINGS_MAX_AGE_MS, () => this.readSettings());
  isFull = false;
  private readonly reconnectors: readonly (Reconnector<PrimaryLink> | Reconnector<Subscriber>)[];
  private readonly inSync = new InSyncReplicas();
  private lastSettings: NodeSettings | undefined;
  private admittedBytes = 0;
  private allowanceBytes = 0;
  /** The last call on the durable link that enough replicas have acknowledged. */
  private replicatedUpTo = 0;
  private waitRound: Promise<void> | undefined;
  private openFailure: Error | undefined;
  private hasLostLink = false;
  private troubledTicks = 0;
  private ticks = 0;
  private isClosed = false;

  constructor(
    endpoint: Endpoint,
    private readonly context: PrimaryContext,
  ) {
    this.address = addressOf(endpoint);
    this.plain = new Reconnector(endpoint, context.access, PrimaryLink.open, () => {
      this.hasLostLink = true;
    });
    const openDurable = (connection: NodeConnection): Promise<PrimaryLink> => {
      // What was read on another connection may be from before a restart.
      this.settings.expire();
      return PrimaryLink.open(connection);
    };
    this.durable = new Reconnector(endpoint, context.access, openDurable, () => {
      this.hasLostLink = true;
      this.replicatedUpTo = 0;
      this.info.expire();
    });
    this.subscriber = new Reconnector(
      endpoint,
      context.access,
      (connection) => Subscriber.open(connection, context),
      context.onChannelsLost,
      // A subscription is also a sign of life. Ending it because Redis is slow would get this process taken for dead.
      true,
    );
    this.reconnectors = [this.plain, this.durable, this.subscriber];
  }

  async open<T>(reconnector: Reconnector<T>): Promise<T> {
    try {
      const opened = await reconnector.open();
      this.openFailure = undefined;
      return opened;
    } catch (error) {
      this.openFailure = error as Error;
      throw error;
    }
  }

  /** Throws if the settings, as last read, could lose a confirmed message. */
  assertSafe(): void {
    if (!this.context.durability().strict || !this.lastSettings?.unsafeReasons.length) return;
    const error = unsafeRedis(this.address, this.lastSettings);
    this.raise("durability", error.message);
    // So that the call after a repair succeeds.
    this.settings.expire();
    throw error;
  }

  /** Counts `bytes` against the last memory reading. False if that is too old, or too much has been added since. */
  admit(bytes: number): boolean {
    this.admittedBytes += bytes;
    if (this.admittedBytes > this.allowanceBytes / 2) this.info.renewInBackground();
    return this.info.isFresh() && this.admittedBytes <= this.allowanceBytes;
  }

  markFull(): void {
    this.isFull = true;
    this.raise("memory", describeFullMemory(this.address));
  }

  /** Whether writes must be followed by `replicate`. */
  get waitsForReplicas(): boolean {
    const { strict, minReplicas } = this.context.durability();
    return strict || minReplicas !== undefined;
  }

  /** Resolves once the replicas hold what `link` has had answered, or `call` has given up. Nothing to await if none. */
  replicate(link: PrimaryLink, call: { readonly isOver: boolean }): Promise<void> | undefined {
    if (this.replicasNeeded === 0 && this.info.isFresh()) return undefined;
    return this.waitForReplicas(link, link.lastAnswered, call);
  }

  tick(): void {
    const states = this.reconnectors.map((reconnector) => reconnector.tick());
    if (states.includes("dropped")) {
      // What silenced one connection has likely cut the idle ones too. Finding out would take as long again.
      for (const reconnector of this.reconnectors) {
        if (reconnector.connection && !reconnector.connection.isBusy && reconnector.connection.silentTicks > 1)
          reconnector.dropSilent();
      }
    }
    this.subscriber.current?.tick();

    const isTroubled = this.openFailure !== undefined || states.some((state) => state !== "well");
    this.troubledTicks = isTroubled ? this.troubledTicks + 1 : 0;
    if (isTroubled) this.context.refreshSlotMap();
    if (this.troubledTicks >= UNREACHABLE_TICKS) {
      const cause = this.openFailure?.message ?? `Redis at ${this.address} does not answer`;
      this.raise("unreachable", `${cause}. Calls wait for it: check that it runs and that the network reaches it.`);
    } else if (this.reconnectors.every(({ connection }) => !connection?.stalledTicks) && !isTroubled) {
      this.context.alarms.clear(this.address, "unreachable");
    }
    this.poll();
  }

  dropLinks(reason: string): void {
    for (const reconnector of this.reconnectors) reconnector.connection?.drop(reason);
  }

  close(reason: string): void {
    this.isClosed = true;
    for (const reconnector of this.reconnectors) reconnector.close(reason);
    this.context.alarms.clear(this.address);
  }

  private get replicaFloor(): number {
    return this.context.durability().minReplicas ?? (this.context.kind === "sentinel" ? 1 : 0);
  }

  private get replicasNeeded(): number {
    return Math.max(this.inSync.count, this.replicaFloor);
  }

  /** Alarms must come and go even when nobody calls any more. */
  private poll(): void {
    const { alarms } = this.context;
    if (this.isFull || alarms.has(this.address, "replicas")) this.info.renewInBackground();
    if (++this.ticks % ticksIn(1000) !== 0) return;
    if (this.openFailure || this.hasLostLink) this.open(this.plain).catch(() => {});
    this.hasLostLink = false;
    if (alarms.has(this.address, "durability")) this.settings.renewInBackground();
  }

  private async waitForReplicas(link: PrimaryLink, upTo: number, call: { readonly isOver: boolean }): Promise<void> {
    while (!call.isOver) {
      if (link.connection.failure) throw link.connection.failure;
      if (this.replicatedUpTo >= upTo) return;
      this.waitRound ??= this.waitOnce(link).finally(() => {
        this.waitRound = undefined;
      });
      await this.waitRound;
    }
  }

  /** One short WAIT, shared by every call that was sent before it. */
  private async waitOnce(link: PrimaryLink): Promise<void> {
    // Replicas that went missing while the primary was frozen get one more round, in which it learns of its successor.
    const neededBefore = this.replicasNeeded;
    const upToBefore = link.lastSent;
    if (!this.info.isFresh()) await this.info.renew();
    const needed = Math.max(neededBefore, this.replicasNeeded);
    const upTo = needed === 0 ? upToBefore : link.lastSent;
    let acknowledged = 0;
    try {
      if (needed > 0) acknowledged = Number(await link.connection.call("WAIT", [needed, WAIT_ROUND_MS]));
    } catch (error) {
      throw link.connection.drop(`failed WAIT: ${(error as Error).message}`);
    }
    if (link.connection.failure) throw link.connection.failure;
    if (acknowledged >= needed) {
      this.replicatedUpTo = upTo;
      return;
    }
    this.context.refreshSlotMap();
    await this.info.renew();
    if (this.inSync.count < this.replicaFloor) {
      this.raise("replicas", describeMissingReplicas(this.address, this.inSync.count, this.replicaFloor));
    }
  }

  private async readInfo(): Promise<void> {
    const link = this.durable.current ?? (await this.open(this.durable));
    const admittedBefore = this.admittedBytes;
    const [info, lowDisk] = await Promise.all([
      link.connection.call("INFO", ["memory", "replication"]).then(parseInfo),
      this.context.kind === "single" ? readDiskAlarm(link.connection) : undefined,
    ]);
    link.checkStillPrimary(info);

    const memory = memoryOf(info);
    this.admittedBytes -= admittedBefore;
    this.allowanceBytes = allowanceBytes(memory);
    if (isAboveWatermark(memory)) {
      this.markFull();
    } else {
      this.isFull = false;
      this.context.alarms.clear(this.address, "memory");
    }

    this.isFull ||= lowDisk !== undefined;
    if (lowDisk) this.raise("disk", lowDisk);
    else this.context.alarms.clear(this.address, "disk");

    const lagLimitMs = maxLagMs(this.context.kind === "cluster", this.lastSettings);
    this.inSync.update(replicasOf(info, lagLimitMs), lagLimitMs);
    if (!this.waitsForReplicas || this.inSync.count >= this.replicaFloor) {
      this.context.alarms.clear(this.address, "replicas");
    }
  }

  private async readSettings(): Promise<void> {
    const link = this.durable.current ?? (await this.open(this.plain));
    this.lastSettings = await readSettings(link.connection);
    if (!this.context.durability().strict || this.lastSettings.unsafeReasons.length === 0) {
      this.context.alarms.clear(this.address, "durability");
    }
  }

  private raise(type: Alarm["type"], message: string): void {
    if (!this.isClosed) this.context.alarms.raise(this.address, type, message);
  }
}
