import type { Alarm, Alarms } from "./alarms.js";
import type { Access, Connection } from "./connection.js";
import { Line } from "./line.js";
import { PrimaryLink } from "./link.js";
import { allowanceBytes, describeFullMemory, isAboveWatermark, memoryOf } from "./memory.js";
import { Reading } from "./reading.js";
import { describeMissingReplicas, InSyncReplicas, maxLagMs, replicasOf } from "./replicas.js";
import { parseInfo } from "./replies.js";
import { readSettings, type Settings, unsafeRedis } from "./settings.js";
import { Subscriber } from "./subscriber.js";
import { ticksIn } from "./ticks.js";
import { addressOf, type Endpoint } from "./url.js";

const VITALS_MAX_AGE_MS = 250;
const SETTINGS_MAX_AGE_MS = 4000;
const WAIT_ROUND_MS = 100;
const UNREACHABLE_TICKS = ticksIn(1000);

export interface Durability {
  /** Refuse a Redis that could lose confirmed messages. */
  strict: boolean;
  /** The fewest replicas that must hold a write. Undefined means 1 under Sentinel, and otherwise 0. */
  minReplicas: number | undefined;
}

/** What a primary needs to know of the store it belongs to. */
export interface Surroundings {
  readonly kind: "single" | "sentinel" | "cluster";
  readonly access: Access;
  readonly alarms: Alarms;
  readonly idleCheckMs: number;
  durability(): Durability;
  /** Asks whether the primaries are still the same. */
  refreshTopology(): void;
  onMessage(channel: Buffer, message: Buffer): void;
  onChannelsLost(subscriber: Subscriber): void;
}

/** One primary: our connections to it, and what we know of its memory, replicas and settings. */
export class Primary {
  readonly address: string;
  /** WAIT holds up everything behind it on its connection, so calls that need it have their own. */
  readonly durable: Line<PrimaryLink>;
  readonly plain: Line<PrimaryLink>;
  readonly subscriber: Line<Subscriber>;
  readonly vitals = new Reading(VITALS_MAX_AGE_MS, () => this.readVitals());
  readonly settings = new Reading(SETTINGS_MAX_AGE_MS, () => this.readSettings());
  isFull = false;
  private readonly lines: readonly (Line<PrimaryLink> | Line<Subscriber>)[];
  private readonly inSync = new InSyncReplicas();
  private lastSettings: Settings | undefined;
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
    private readonly around: Surroundings,
  ) {
    this.address = addressOf(endpoint);
    this.plain = new Line(endpoint, around.access, PrimaryLink.open, () => {
      this.hasLostLink = true;
    });
    const openDurable = (connection: Connection): Promise<PrimaryLink> => {
      // What was read on another connection may be from before a restart.
      this.settings.expire();
      return PrimaryLink.open(connection);
    };
    this.durable = new Line(endpoint, around.access, openDurable, () => {
      this.hasLostLink = true;
      this.replicatedUpTo = 0;
      this.vitals.expire();
    });
    this.subscriber = new Line(
      endpoint,
      around.access,
      (connection) => Subscriber.open(connection, around),
      around.onChannelsLost,
      // A subscription is also a sign of life. Ending it because Redis is slow would get this process taken for dead.
      true,
    );
    this.lines = [this.plain, this.durable, this.subscriber];
  }

  async open<T>(line: Line<T>): Promise<T> {
    try {
      const opened = await line.open();
      this.openFailure = undefined;
      return opened;
    } catch (error) {
      this.openFailure = error as Error;
      throw error;
    }
  }

  /** Throws if the settings, as last read, could lose a confirmed message. */
  assertSafe(): void {
    if (!this.around.durability().strict || !this.lastSettings?.unsafeReasons.length) return;
    const error = unsafeRedis(this.address, this.lastSettings);
    this.raise("durability", error.message);
    // So that the call after a repair succeeds.
    this.settings.expire();
    throw error;
  }

  /** Counts `bytes` against the last memory reading. False if that is too old, or too much has been added since. */
  admit(bytes: number): boolean {
    this.admittedBytes += bytes;
    if (this.admittedBytes > this.allowanceBytes / 2) this.vitals.renewInBackground();
    return this.vitals.isFresh() && this.admittedBytes <= this.allowanceBytes;
  }

  markFull(): void {
    this.isFull = true;
    this.raise("memory", describeFullMemory(this.address));
  }

  /** Whether writes must be followed by `replicate`. */
  get waitsForReplicas(): boolean {
    const { strict, minReplicas } = this.around.durability();
    return strict || minReplicas !== undefined;
  }

  /** Resolves once the replicas hold what `link` has had answered, or `call` has given up. Nothing to await if none. */
  replicate(link: PrimaryLink, call: { readonly isOver: boolean }): Promise<void> | undefined {
    if (this.replicasNeeded === 0 && this.vitals.isFresh()) return undefined;
    return this.waitForReplicas(link, link.lastAnswered, call);
  }

  tick(): void {
    const states = this.lines.map((line) => line.tick());
    if (states.includes("dropped")) {
      // What silenced one connection has likely cut the idle ones too. Finding out would take as long again.
      for (const line of this.lines) {
        if (line.connection && !line.connection.isBusy && line.connection.silentTicks > 1) line.dropSilent();
      }
    }
    this.subscriber.current?.tick();

    const isTroubled = this.openFailure !== undefined || states.some((state) => state !== "well");
    this.troubledTicks = isTroubled ? this.troubledTicks + 1 : 0;
    if (isTroubled) this.around.refreshTopology();
    if (this.troubledTicks >= UNREACHABLE_TICKS) {
      const cause = this.openFailure?.message ?? `Redis at ${this.address} does not answer`;
      this.raise("unreachable", `${cause}. Calls wait for it: check that it runs and that the network reaches it.`);
    } else if (this.lines.every(({ connection }) => !connection?.stalledTicks) && !isTroubled) {
      this.around.alarms.clear(this.address, "unreachable");
    }
    this.poll();
  }

  dropLinks(reason: string): void {
    for (const line of this.lines) line.connection?.drop(reason);
  }

  close(reason: string): void {
    this.isClosed = true;
    for (const line of this.lines) line.close(reason);
    this.around.alarms.clear(this.address);
  }

  private get replicaFloor(): number {
    return this.around.durability().minReplicas ?? (this.around.kind === "sentinel" ? 1 : 0);
  }

  private get replicasNeeded(): number {
    return Math.max(this.inSync.count, this.replicaFloor);
  }

  /** Alarms must come and go even when nobody calls any more. */
  private poll(): void {
    const { alarms } = this.around;
    if (this.isFull || alarms.has(this.address, "replicas")) this.vitals.renewInBackground();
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
    if (!this.vitals.isFresh()) await this.vitals.renew();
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
    this.around.refreshTopology();
    await this.vitals.renew();
    if (this.inSync.count < this.replicaFloor) {
      this.raise("replicas", describeMissingReplicas(this.address, this.inSync.count, this.replicaFloor));
    }
  }

  private async readVitals(): Promise<void> {
    const link = this.durable.current ?? (await this.open(this.durable));
    const admittedBefore = this.admittedBytes;
    const info = parseInfo(await link.connection.call("INFO", ["memory", "replication"]));
    link.checkTenure(info);

    const memory = memoryOf(info);
    this.admittedBytes -= admittedBefore;
    this.allowanceBytes = allowanceBytes(memory);
    if (isAboveWatermark(memory)) {
      this.markFull();
    } else {
      this.isFull = false;
      this.around.alarms.clear(this.address, "memory");
    }

    const lagLimitMs = maxLagMs(this.around.kind === "cluster", this.lastSettings);
    this.inSync.update(replicasOf(info, lagLimitMs), lagLimitMs);
    if (!this.waitsForReplicas || this.inSync.count >= this.replicaFloor) {
      this.around.alarms.clear(this.address, "replicas");
    }
  }

  private async readSettings(): Promise<void> {
    const link = this.durable.current ?? (await this.open(this.plain));
    this.lastSettings = await readSettings(link.connection);
    if (!this.around.durability().strict || this.lastSettings.unsafeReasons.length === 0) {
      this.around.alarms.clear(this.address, "durability");
    }
  }

  private raise(type: Alarm["type"], message: string): void {
    if (!this.isClosed) this.around.alarms.raise(this.address, type, message);
  }
}
