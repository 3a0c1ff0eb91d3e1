import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Channel, ChannelModel, Message } from "amqplib";
import { Acknowledger } from "./acknowledger.js";
import { PropertyTap } from "./property-tap.js";

/** Messages in flight: as many as fit in these bytes, going by the size of the first. */
const WINDOW_BYTES = 16 * 1024 * 1024;
const MAX_WINDOW = 1000;
const POLL_MS = 20;
/** After this long without a delivery, the rest has gone to other consumers or is kept for them. */
const STALLED_MS = 3000;

export interface SourceMessage {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Buffer;
  readonly body: Buffer;
}

export interface DrainJob {
  readonly queue: string;
  readonly autoDelete: boolean;
  readonly signal: AbortSignal;
  /** Resolves once Warren has confirmed the message. */
  store(message: SourceMessage): Promise<void>;
  onProgress(moved: number, total: number): void;
}

export interface DrainResult {
  readonly moved: number;
  readonly error: Error | undefined;
}

/**
 * Moves the messages that one RabbitMQ queue holds at the start. Each is acknowledged only once stored, so whatever
 * goes wrong, it is in one broker or in both.
 */
class Drain {
  readonly #tap = new PropertyTap();
  readonly #storing = new Set<Promise<void>>();
  #moved = 0;
  #received = 0;
  #total = 0;
  #lastActiveAt = 0;
  #error: Error | undefined;
  readonly #acknowledger: Acknowledger;

  constructor(
    private readonly channel: Channel,
    private readonly job: DrainJob,
  ) {
    this.#acknowledger = new Acknowledger(channel, (error) => this.#fail(error));
  }

  async run(connection: ChannelModel): Promise<DrainResult> {
    const socket = (connection.connection as unknown as { stream: Readable }).stream;
    const feed = (chunk: Buffer): void => this.#tap.feed(chunk);
    // amqplib has just read a whole reply and nothing else is under way, so the next byte starts a frame.
    socket.on("data", feed);
    connection.on("error", this.#fail);
    this.channel.on("error", this.#fail);
    this.channel.on("close", () => this.#fail(new Error("RabbitMQ closed the connection")));
    await this.#transfer().catch(this.#fail);
    await Promise.all(this.#storing);
    let error = this.#error;
    try {
      this.#acknowledger.finish();
      // This returns the messages that were not moved, and its reply shows that the acknowledgements arrived.
      await this.channel.close();
    } catch (failure) {
      error ??= failure as Error;
    }
    socket.off("data", feed);
    connection.off("error", this.#fail);
    return { moved: this.#moved, error };
  }

  readonly #fail = (error: Error): void => {
    this.#error ??= error;
  };

  get #wantsMore(): boolean {
    return !this.#error && !this.job.signal.aborted && this.#received < this.#total;
  }

  async #transfer(): Promise<void> {
    const first = await this.channel.get(this.job.queue);
    if (!first) return;
    this.#total = first.fields.messageCount + 1;
    this.#accept(first);
    const window = Math.max(1, Math.min(MAX_WINDOW, Math.floor(WINDOW_BYTES / first.content.length)));
    // RabbitMQ deletes an auto-delete queue, messages and all, when its last consumer leaves.
    if (this.#wantsMore) await (this.job.autoDelete ? this.#fetchEach(window) : this.#consume(window));
  }

  async #fetchEach(window: number): Promise<void> {
    while (this.#wantsMore) {
      const message = await this.channel.get(this.job.queue);
      if (!message) return;
      this.#accept(message);
      if (this.#storing.size >= window) await Promise.all(this.#storing);
    }
  }

  async #consume(window: number): Promise<void> {
    await this.channel.prefetch(window);
    const { consumerTag } = await this.channel.consume(this.job.queue, (message) => {
      if (message) this.#accept(message);
      else this.#fail(new Error("the queue was deleted"));
    });
    while (this.#wantsMore && (this.#storing.size > 0 || performance.now() - this.#lastActiveAt < STALLED_MS)) {
      await sleep(POLL_MS);
    }
    this.#acknowledger.hold();
    await this.channel.cancel(consumerTag);
  }

  #accept(message: Message): void {
    this.#received++;
    this.#acknowledger.received(message);
    const storing = this.#move(message)
      .catch(this.#fail)
      .finally(() => this.#storing.delete(storing));
    this.#storing.add(storing);
  }

  async #move(message: Message): Promise<void> {
    const properties = this.#tap.take();
    // After a failure the rest stays in RabbitMQ, in order behind the message that failed.
    if (this.#error) return;
    const { exchange, routingKey } = message.fields;
    await this.job.store({ exchange, routingKey, properties, body: message.content });
    this.#acknowledger.stored(message);
    this.#lastActiveAt = performance.now();
    this.job.onProgress(++this.#moved, this.#total);
  }
}

/** The connection must carry nothing else meanwhile. */
export async function drainQueue(connection: ChannelModel, job: DrainJob): Promise<DrainResult> {
  return new Drain(await connection.createChannel(), job).run(connection);
}
