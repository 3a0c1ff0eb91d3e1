import { type Access, NodeConnection } from "./node-connection.js";
import { isPassing, LinkError } from "./replies.js";
import { ticksIn } from "./ticks.js";
import { addressOf, type Endpoint } from "./url.js";

const SUSPECT_TICKS = ticksIn(1000);
const FIRST_PATIENCE_TICKS = ticksIn(2000);
const MAX_PATIENCE_TICKS = ticksIn(60_000);
const CALM_TICKS = ticksIn(2000);
const MAX_LINGER_TICKS = ticksIn(60_000);

/**
 * Keeps one connection to a node: opens it on demand and again after it ends.
 *
 * A silent connection is dropped, since it may be half-open. But a very slow disk is silent too and would never get a
 * write through, so each drop doubles the patience, until the node has answered promptly for a while.
 */
export class Reconnector<T> {
  /** What `prepare` made of the connection, while that is open. */
  current: T | undefined;
  connection: NodeConnection | undefined;
  private opening: Promise<T> | undefined;
  private patienceTicks = FIRST_PATIENCE_TICKS;
  private calmTicks = 0;
  private abandoned: NodeConnection[] = [];
  private lingerTicks = 0;
  private closedBecause: string | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly access: Access,
    private readonly prepare: (connection: NodeConnection) => Promise<T>,
    private readonly onEnd?: (ended: T) => void,
    /** Keep a silent connection's socket open until its successor is at work. */
    private readonly lingers = false,
  ) {}

  open(): Promise<T> {
    if (this.closedBecause) {
      return Promise.reject(new LinkError(`Redis at ${addressOf(this.endpoint)} ${this.closedBecause}`));
    }
    this.opening ??= this.dial();
    return this.opening;
  }

  /** Starts out with a connection that is open already. */
  adopt(connection: NodeConnection): void {
    if (!connection.failure) this.watch(connection);
  }

  tick(): "well" | "suspect" | "dropped" {
    const { connection } = this;
    connection?.tick();
    const isSucceeded = this.current !== undefined && !connection?.isBusy;
    if (this.abandoned.length > 0 && (isSucceeded || ++this.lingerTicks > MAX_LINGER_TICKS)) this.hangUpAbandoned();
    const stalledTicks = connection?.stalledTicks ?? 0;
    this.calmTicks = stalledTicks > 1 ? 0 : this.calmTicks + 1;
    if (this.calmTicks >= CALM_TICKS) this.patienceTicks = FIRST_PATIENCE_TICKS;
    if (stalledTicks < this.patienceTicks) return stalledTicks < SUSPECT_TICKS ? "well" : "suspect";
    this.patienceTicks = Math.min(this.patienceTicks * 2, MAX_PATIENCE_TICKS);
    this.dropSilent();
    return "dropped";
  }

  dropSilent(): void {
    const { connection } = this;
    if (connection && this.lingers && this.current) {
      this.abandoned.push(connection);
      connection.abandon("does not answer");
    } else {
      connection?.drop("does not answer");
    }
  }

  close(reason: string): void {
    this.closedBecause = reason;
    this.hangUpAbandoned();
    this.connection?.drop(reason);
  }

  private hangUpAbandoned(): void {
    for (const connection of this.abandoned.splice(0)) connection.hangUp();
    this.lingerTicks = 0;
  }

  private watch(connection: NodeConnection): void {
    this.connection = connection;
    connection.onEnd = () => {
      const ended = this.current;
      this.current = this.connection = this.opening = undefined;
      if (ended) this.onEnd?.(ended);
    };
  }

  private async dial(): Promise<T> {
    const connection = this.connection ?? new NodeConnection(this.endpoint, this.access);
    this.watch(connection);
    try {
      await connection.opened;
      const prepared = await this.prepare(connection);
      if (connection.failure) throw connection.failure;
      this.current = prepared;
      return prepared;
    } catch (error) {
      throw connection.drop(`refused the connection: ${(error as Error).message}`, !isPassing(error));
    }
  }
}
