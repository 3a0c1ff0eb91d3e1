import type { Logger, WarrenError } from "@warrenmq/base";
import type { Alarm, Alarms } from "./alarms.js";
import { readDiskAlarm } from "./disk.js";
import { type DeploymentKind, type Durability, levelOf, waitsForReplicas } from "./durability.js";
import type { KnownReplicas } from "./known-replicas.js";
import { PrimaryLink } from "./link.js";
import { allowanceBytes, describeFullMemory, isAboveWatermark, memoryOf } from "./memory.js";
import type { Access, NodeConnection } from "./node-connection.js";
import { Reading } from "./reading.js";
import { Reconnector } from "./reconnector.js";
import { Replication } from "./replication.js";
import { parseInfo } from "./replies.js";
import { type NodeSettings, readSettings, refusedWait, risksAt, unsafeSettings } from "./settings.js";
import { Subscriber } from "./subscriber.js";
import { ticksIn } from "./ticks.js";
import { cureTornLog, FAILED_REWRITE } from "./torn-log.js";
import { addressOf, type Endpoint } from "./url.js";

const INFO_MAX_AGE_MS = 250;
const SETTINGS_MAX_AGE_MS = 4000;
const UNREACHABLE_TICKS = ticksIn(1000);

/** What a primary needs to know of the client it belongs to. */
export interface PrimaryContext {
  readonly kind: DeploymentKind;
  readonly access: Access;
  readonly alarms: Alarms;
  readonly logger: Logger;
  readonly idleCheckMs: number;
  durability(): Durability;
  /** Asks whether the primaries are still the same. */
  refreshSlotMap(): void;
  replicasKnownToSentinel(): KnownReplicas;
  /** An unused key that `primary` serves. */
  spareKeyOn(primary: Primary): string;
  onMessage(channel: string, message: Buffer): void;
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
  readonly replication: Replication;
  isFull = false;
  private readonly reconnectors: readonly (Reconnector<PrimaryLink> | Reconnector<Subscriber>)[];
  /** The Redis process whose log is known to be safe to append to. */
  private curedRunId: string | undefined;
  private lastSettings: NodeSettings | undefined;
  private admittedBytes = 0;
  private allowanceBytes = 0;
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
    this.replication = new Replication(this.address, context, this.info);
    this.plain = new Reconnector(
      endpoint,
      context.access,
      (connection) => this.openLink(connection),
      () => {
        this.hasLostLink = true;
      },
    );
    const openDurable = (connection: NodeConnection): Promise<PrimaryLink> => {
      // What was read on another connection may be from before a restart.
      this.settings.expire();
      return this.openLink(connection);
    };
    this.durable = new Reconnector(endpoint, context.access, openDurable, () => {
      this.hasLostLink = true;
      this.replication.reset();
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
    const error = this.objection();
    if (!error) return;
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

  private async openLink(connection: NodeConnection): Promise<PrimaryLink> {
    const link = await PrimaryLink.open(connection);
    await this.cureLog(link);
    return link;
  }

  /** Where that cannot be done the link still opens, for reading, and the settings are found unsafe. */
  private async cureLog(link: PrimaryLink): Promise<boolean> {
    if (this.curedRunId === link.runId) return true;
    const tools = { logger: this.context.logger, spareKey: () => this.context.spareKeyOn(this) };
    if (await cureTornLog(link, tools)) this.curedRunId = link.runId;
    return this.curedRunId === link.runId;
  }

  private objection(): WarrenError | undefined {
    const settings = this.lastSettings;
    const durability = this.context.durability();
    if (!settings || !waitsForReplicas(durability)) return undefined;
    const level = levelOf(durability);
    if (risksAt(level, settings).length > 0) return unsafeSettings(this.address, level, settings);
    const { waitRefusal } = settings;
    return waitRefusal && this.replication.needed > 0 ? refusedWait(this.address, waitRefusal) : undefined;
  }

  /** Alarms must come and go even when nobody calls any more. */
  private poll(): void {
    const { alarms } = this.context;
    if (this.isFull || alarms.has(this.address, "replicas")) this.info.renewInBackground();
    if (++this.ticks % ticksIn(1000) !== 0) return;
    if (this.openFailure || this.hasLostLink) this.open(this.plain).catch(() => {});
    this.hasLostLink = false;
    if (this.replication.isWatching) this.info.renewInBackground();
    if (alarms.has(this.address, "durability")) this.settings.renewInBackground();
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

    await this.replication.update(link.connection, info, this.lastSettings?.values ?? {});
  }

  private async readSettings(): Promise<void> {
    const link = this.durable.current ?? (await this.open(this.plain));
    const settings = await readSettings(link.connection);
    // The login may have been given the means since the link opened.
    const hasCureFailed = settings.tornLogCure !== "none" && !(await this.cureLog(link));
    this.lastSettings = hasCureFailed ? { ...settings, diskRisks: [...settings.diskRisks, FAILED_REWRITE] } : settings;
    // A refused WAIT matters only if there are replicas to wait for.
    if (settings.waitRefusal) await this.info.renew();
    if (!this.objection()) this.context.alarms.clear(this.address, "durability");
  }

  private raise(type: Alarm["type"], message: string): void {
    if (!this.isClosed) this.context.alarms.raise(this.address, type, message);
  }
}
