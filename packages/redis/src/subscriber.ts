import type { NodeConnection } from "./node-connection.js";
import { parsePairs } from "./replies.js";
import { ticksIn } from "./ticks.js";

interface SubscriberContext {
  /** How long the connection may be silent before it is checked. */
  readonly idleCheckMs: number;
  onMessage(channel: string, message: Buffer): void;
  /** Some of the subscriber's channels may be gone: ask `holds`. */
  onChannelsLost(subscriber: Subscriber): void;
}

/** The connection on which one primary's sharded channels are heard. */
export class Subscriber {
  /** The channels that Redis has confirmed and not taken back. */
  private readonly channels = new Set<string>();

  private constructor(
    private readonly connection: NodeConnection,
    private readonly context: SubscriberContext,
  ) {
    connection.onPush = (push) => this.hear(push as Buffer[]);
  }

  static async open(connection: NodeConnection, context: SubscriberContext): Promise<Subscriber> {
    await checkRole(connection);
    return new Subscriber(connection, context);
  }

  holds(channel: string): boolean {
    return !this.connection.failure && this.channels.has(channel);
  }

  async subscribe(channel: string): Promise<void> {
    await this.connection.call("ssubscribe", [channel]);
  }

  unsubscribe(channel: string): void {
    this.connection.call("sunsubscribe", [channel]).catch(() => this.connection.drop("refused to end a subscription"));
  }

  /** Gives the watchdog something to wait for on an idle connection. */
  tick(): void {
    const { connection } = this;
    if (connection.silentTicks < ticksIn(this.context.idleCheckMs) || connection.isBusy) return;
    checkRole(connection).catch(() => connection.drop("failed a liveness check"));
  }

  private hear(push: Buffer[]): void {
    const kind = String(push[0]);
    const channel = String(push[1]);
    if (kind === "smessage") {
      this.context.onMessage(channel, push[2] as Buffer);
      return;
    }
    if (kind === "ssubscribe") this.channels.add(channel);
    else if (kind === "sunsubscribe") this.channels.delete(channel);
    // Redis also ends a subscription unasked, when its slot has moved.
    const { awaited } = this.connection;
    if (awaited?.name === kind && awaited.args[0] === channel) this.connection.answer(undefined);
    else this.context.onChannelsLost(this);
  }
}

/** HELLO serves as a PING that also shows a demotion, after which we would hear nothing or hear it second-hand. */
async function checkRole(connection: NodeConnection): Promise<void> {
  if (parsePairs(await connection.call("HELLO", [])).role !== "master") throw connection.drop("is a replica");
}
