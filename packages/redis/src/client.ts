import { type Logger, silentLogger, WarrenError } from "@warrenmq/base";
import { type Alarm, Alarms } from "./alarms.js";
import { Backoff } from "./backoff.js";
import { type ChannelListener, Channels, type Listening } from "./channels.js";
import { type DeploymentKind, type Durability, waitsForReplicas } from "./durability.js";
import type { Link } from "./link.js";
import { type Location, locate } from "./locate.js";
import type { Access } from "./node-connection.js";
import type { Primary } from "./primary.js";
import { describeNode, type NodeReport } from "./report.js";
import { Retrier, type RunOptions } from "./retrier.js";
import { SlotMap } from "./slot-map.js";
import { slotOf } from "./slots.js";
import { TICK_MS } from "./ticks.js";
import { parseRedisUrl } from "./url.js";

export type { Alarm, ChannelListener, Durability, Link, Listening, NodeReport, RunOptions };

const CONNECT_TIMEOUT_MS = 10_000;
const IDLE_CHECK_MS = 1000;
const ROOM_PATIENCE_MS = 1000;

export interface RedisClientOptions {
  /** How long `connect` waits for a Redis that is silent or still starting. Default 10 s. */
  timeoutMs?: number;
  logger?: Logger;
  /** Shown by Redis's CLIENT LIST. */
  name?: string;
  /** How long a connection that listens may be silent before it is checked. Default 1 s. */
  idleCheckMs?: number;
}

/** One Redis, a Sentinel group or a Cluster, behind one interface that rides out restarts, failovers and slot moves. */
export class RedisClient {
  readonly kind: DeploymentKind;
  durability: Durability = { strict: true, minReplicas: undefined };
  readonly raised: Alarms;
  private readonly backoff = new Backoff();
  private readonly slotMap: SlotMap;
  private readonly retrier: Retrier;
  private readonly channels: Channels;
  private readonly watchdog: NodeJS.Timeout;
  private isClosed = false;

  private constructor(
    /** As given, so it may hold a password. */
    readonly url: string,
    access: Access,
    { kind, view, discovery, connection }: Location,
    { logger = silentLogger, idleCheckMs = IDLE_CHECK_MS }: RedisClientOptions,
  ) {
    this.kind = kind;
    this.raised = new Alarms(logger);
    this.slotMap = new SlotMap(
      {
        kind,
        access,
        alarms: this.raised,
        logger,
        idleCheckMs,
        replicasKnownToSentinel: () => this.slotMap.known,
        spareKeyOn: (primary) => this.slotMap.spareKeyOn(primary),
        durability: () => this.durability,
        refreshSlotMap: () => this.slotMap.refresh(),
        onMessage: (channel, message) => this.channels.deliver(channel, message),
        onChannelsLost: (subscriber) => this.channels.recover(subscriber),
      },
      discovery,
      () => this.channels.follow(),
    );
    this.retrier = new Retrier(this.slotMap, this.backoff, () => this.durability);
    this.channels = new Channels(this.slotMap, this.backoff, logger);
    this.slotMap.adopt(view);
    if (connection) this.slotMap.primaries[0]?.plain.adopt(connection);
    this.watchdog = setInterval(() => {
      this.slotMap.tick();
      this.retrier.tick();
    }, TICK_MS).unref();
  }

  static async connect(url: string, options: RedisClientOptions = {}): Promise<RedisClient> {
    const target = parseRedisUrl(url);
    // Redis refuses a client name with spaces or other than printable ASCII.
    const clientName = options.name ? `warren:${options.name.replace(/[^!-~]/g, "_")}` : "warren";
    const access = { target, login: target.login, db: target.db, clientName };
    const location = await locate(access, options.timeoutMs ?? CONNECT_TIMEOUT_MS);
    return new RedisClient(url, access, location, options);
  }

  /** Calls `attempt` on the primary that holds `key`, again after any passing failure, so it must be safe to repeat. */
  run<T>(key: string, options: RunOptions, attempt: (link: Link) => Promise<T>): Promise<T> {
    return this.retrier.run(key, options, attempt);
  }

  /** Hears a sharded channel. Whatever is published between `onLost` and `onListening` is missed. */
  listen(channel: string, listener: ChannelListener): Listening {
    if (this.isClosed) return { listening: false, ready: Promise.resolve(), stop() {} };
    return this.channels.listen(channel, listener);
  }

  /** Whether the primary that holds `key` is below its memory watermark. One that cannot be asked is left to `run`. */
  hasRoom(key: string, bytes: number): true | Promise<boolean> {
    const primary = this.slotMap.primaryOf(key);
    if (!primary || this.isClosed) return true;
    // The watchdog keeps the reading of a full node up to date.
    if (primary.isFull) return Promise.resolve(false);
    return primary.admit(bytes) || this.measureRoom(primary);
  }

  /** Groups items by the primary that holds their key, in the order of the slots. */
  groupByPrimary<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[][] {
    const sorted = items.toSorted((one, other) => slotOf(keyOf(one)) - slotOf(keyOf(other)));
    return [...Map.groupBy(sorted, (item) => this.slotMap.primaryOf(keyOf(item))).values()];
  }

  /** Throws "unsafe_redis" if a primary could lose confirmed messages. */
  async checkDurability(): Promise<void> {
    if (!waitsForReplicas(this.durability)) return;
    await Promise.all(
      this.slotMap.primaries.map(async (primary) => {
        try {
          await primary.settings.renew();
        } catch (error) {
          if (this.isClosed) throw new WarrenError("closed", "The connection to Redis was closed", { cause: error });
          // One that is down is checked before the first write that reaches it.
          return;
        }
        primary.assertSafe();
      }),
    );
  }

  async describeNodes(): Promise<NodeReport[]> {
    await this.slotMap.refreshed();
    const isCluster = this.kind === "cluster";
    return Promise.all(
      this.slotMap.primaries.map((primary) => describeNode(primary, this.slotMap.slotsOf(primary), isCluster)),
    );
  }

  alarms(): Alarm[] {
    return this.raised.list();
  }

  /** Calls `listener` with all current alarms whenever one is raised or cleared. Returns what stops that. */
  onAlarms(listener: (alarms: Alarm[]) => void): () => void {
    return this.raised.subscribe(listener);
  }

  /** Pending calls reject with "closed". */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.watchdog);
    this.raised.close();
    this.retrier.close();
    this.channels.close();
    this.slotMap.close();
    this.backoff.close();
  }

  private async measureRoom(primary: Primary): Promise<boolean> {
    const { promise: impatience, resolve } = Promise.withResolvers<void>();
    using _timer = setTimeout(resolve, ROOM_PATIENCE_MS);
    await Promise.race([primary.info.renew().catch(() => {}), impatience]);
    return !primary.isFull;
  }
}
