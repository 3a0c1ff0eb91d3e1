import { basename } from "node:path";
import { type Logger, silentLogger } from "@warrenmq/base";
import { type Durability, RedisClient } from "@warrenmq/redis";
import { Catalog } from "./catalog/catalog.js";
import { type Layout, newLayout, readDurability, readLayout, storeDurability, storeLayout } from "./installation.js";
import { systemCatalogKeys } from "./keys.js";
import { Partitions } from "./partitions/partitions.js";
import { createWriters } from "./publishing/partition-writer.js";
import { Bus } from "./session/bus.js";
import type { SessionDescription } from "./session/registry.js";
import { Replies } from "./session/replies.js";
import { Session } from "./session/session.js";
import { Evictor } from "./upkeep/eviction.js";
import { Forwarder } from "./upkeep/forwarder.js";
import { Keeper } from "./upkeep/keeper.js";
import { QueueChecker } from "./upkeep/queue-checker.js";
import type { Vhost } from "./vhost/vhost.js";
import { Vhosts } from "./vhost/vhosts.js";

export const DEFAULT_URL = "redis://127.0.0.1:6380";

export interface BrokerOptions {
  /**
   * A server does upkeep from the start, and a worker, the default, once it consumes. A tool does none, and does not
   * follow changes to users and settings.
   */
  readonly role?: SessionDescription["role"];
  /** Shown in listings. Default: the program's name. */
  readonly name?: string;
  readonly logger?: Logger;
  /** Opens a Redis that fails the durability check, to look at it or relax the check. Writes are still refused. */
  readonly allowUnsafe?: boolean;
  readonly connectTimeoutMs?: number;
}

/** A process's hold on one Warren installation. */
export class Broker {
  readonly vhosts: Vhosts;
  readonly session: Session;
  readonly bus: Bus;
  readonly replies: Replies;
  readonly logger: Logger;
  private readonly partitions: Partitions;
  private readonly keeper: Keeper;
  private closing: Promise<void> | undefined;

  private constructor(
    readonly redis: RedisClient,
    /** Holds the vhosts, users and settings. */
    readonly system: Catalog,
    partitionTags: readonly string[],
    { role = "worker", name = basename(process.argv[1] ?? "node"), logger = silentLogger }: BrokerOptions,
  ) {
    const session = new Session(redis, { role, name }, logger);
    const partitions = new Partitions(partitionTags, redis, session, logger);
    const replies = new Replies(redis, logger);
    const vhosts: Vhosts = new Vhosts({
      redis,
      system,
      partitions,
      session,
      replies,
      logger,
      writerOf: createWriters(redis, partitions),
      emptyOutbox: (partition, outbox) => forwarder.empty(partition, outbox),
    });
    const forwarder = new Forwarder(partitions, vhosts, logger);
    const checker = new QueueChecker(redis, vhosts);
    const tools = { redis, vhosts, forwarder, checker, evictor: new Evictor(session.registry), logger };
    this.keeper = new Keeper(session, role === "server", partitions, tools);
    this.logger = logger;
    this.session = session;
    this.partitions = partitions;
    this.replies = replies;
    this.vhosts = vhosts;
    this.bus = new Bus(redis, logger);

    session.on("lost", () => {
      for (const partition of partitions.opened) partition.inbox.reset();
    });
    system.onChange((_, key) => {
      if (key === "durability") redis.durability = readDurability(system);
    });
    if (role === "tool") return;
    session.on("started", () => this.keeper.start());
    system.watch(logger);
  }

  /** Connects, and sets the installation up if Redis is new to Warren. The URL defaults to `WARREN_URL`. */
  static async open(url?: string, options: BrokerOptions = {}): Promise<Broker> {
    const { logger, name, connectTimeoutMs } = options;
    const redis = await RedisClient.connect(url ?? (process.env.WARREN_URL || DEFAULT_URL), {
      logger,
      name,
      timeoutMs: connectTimeoutMs,
    });
    let broker: Broker | undefined;
    try {
      const system = new Catalog(redis, systemCatalogKeys);
      await system.refresh();
      const stored = readLayout(system);
      const layout = stored ?? newLayout();
      redis.durability = readDurability(system);
      if (!options.allowUnsafe) await redis.checkDurability();
      broker = new Broker(redis, system, layout.partitionTags, options);
      if (!stored) await broker.install(layout, options.allowUnsafe ?? false);
      if (options.role === "server") await broker.session.start();
      return broker;
    } catch (error) {
      await (broker ?? redis).close();
      throw error;
    }
  }

  /** Whether this process's background round trips to Redis are completing. Servers make several a second. */
  get isMakingProgress(): boolean {
    return this.keeper.isMakingProgress;
  }

  /** Does not check that the vhost exists; see `vhosts.open`. */
  vhost(name: string = "/"): Vhost {
    return this.vhosts.get(name);
  }

  /** Stored for every process. The write itself already follows the new setting, so that it can lift a refusal. */
  async setDurability(durability: Durability): Promise<void> {
    this.redis.durability = durability;
    try {
      await this.redis.checkDurability();
      await storeDurability(this.system, durability);
    } finally {
      this.redis.durability = readDurability(this.system);
    }
  }

  /** Ends the session, which returns whatever it still holds. Calls in flight reject with "closed". */
  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  /** The layout is stored last, so an interrupted set-up is done again. */
  private async install(layout: Layout, allowUnsafe: boolean): Promise<void> {
    if (allowUnsafe) this.redis.durability = { strict: false, minReplicas: undefined };
    await this.vhosts.put("/", { description: "Default virtual host" });
    await storeLayout(this.system, layout);
    this.redis.durability = readDurability(this.system);
  }

  private async shutDown(): Promise<void> {
    this.keeper.stop();
    for (const partition of this.partitions.opened) partition.inbox.close();
    await this.session.close();
    await this.redis.close();
  }
}
