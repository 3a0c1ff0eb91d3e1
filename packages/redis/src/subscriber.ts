import type { NodeConnection } from "./node-connection.js";
import { parsePairs } from "./replies.js";
import { ticksIn } from "./ticks.js";

interface SubscriberContext {
  /** How long the connection may be silent before it is checked. */
  readonly idleCheckMs: number;
  onMessage(channel: Buffer, message: Buffer): void;
  /** Some of the subscriber's channels may be gone: ask `holds`. */
  onChannelsLost(subscriber: Subscriber): void;
}

/** The connection on which one primary's sharded channels are heard. */
export class Subscriber {
  private constructor(
    private readonly connection: NodeConnection,
    private readonly context: SubscriberContext,
  ) {
    connection.client.on("smessageBuffer", context.onMessage);
    // ioredis's word for Redis ending a subscription because its slot has moved.
    connection.client.on("moved", () => context.onChannelsLost(this));
  }

  static async open(connection: NodeConnection, context: SubscriberContext): Promise<Subscriber> {
    await checkRole(connection);
    return new Subscriber(connection, context);
  }

  /** The channels that Redis has confirmed and not taken back. */
  channels(): Set<string> {
    const subscriptions = this.connection.failure ? undefined : this.connection.client.condition?.subscriber;
    return new Set(subscriptions ? subscriptions.channels("ssubscribe").map(String) : []);
  }

  holds(channel: string): boolean {
    return this.channels().has(channel);
  }

  async subscribe(channel: string): Promise<void> {
    await this.connection.call("ssubscribe", [channel]);
  }

  unsubscribe(channel: string): void {
    // ioredis may take Redis's notice about another channel for this reply, and report no move.
    this.connection.call("sunsubscribe", [channel]).then(
      () => this.context.onChannelsLost(this),
      () => this.connection.drop("refused to end a subscription"),
    );
  }

  /** Gives the watchdog something to wait for on an idle connection. */
  tick(): void {
    const { connection } = this;
    if (connection.silentTicks < ticksIn(this.context.idleCheckMs) || connection.isBusy) return;
    checkRole(connection).catch(() => connection.drop("failed a liveness check"));
  }
}

/** HELLO serves as a PING that also shows a demotion, after which we would hear nothing or hear it second-hand. */
async function checkRole(connection: NodeConnection): Promise<void> {
  if (parsePairs(await connection.call("HELLO", [])).role !== "master") throw connection.drop("is a replica");
}
