import { randomToken, WarrenError, warnUnlessClosed } from "@warrenmq/base";
import type { Declarer } from "../declarer.js";
import type { StatusReporter } from "../status.js";
import type { Interruption, Transport } from "../transport.js";
import { atMost, persist } from "../waiting.js";
import type { ConsumerPlan } from "./handler-pool.js";
import { HandlerScheduler } from "./scheduler.js";
import { type CloseOptions, graceOf } from "./settings.js";

/** How long closing waits for Redis once the handlers are done. What is left then goes back when the session ends. */
export const HANDOVER_MS = 5000;

export interface Consumer {
  readonly queue: string;
  /** Its name in `mqctl list_consumers`. */
  readonly tag: string;
  /** Starts no more handlers, and hands prefetched messages back. Resolves once Redis has stopped sending. */
  pause(): Promise<void>;
  resume(): Promise<void>;
  /** Stops for good. Running handlers finish and settle as usual; this does not wait for them. */
  cancel(): Promise<void>;
  /** Cancels and waits for the handlers, up to the grace period. Awaited in a handler, it would wait for itself. */
  close(options?: CloseOptions): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** What the consumers of a connection share. */
export interface ConnectionParts {
  readonly transport: Transport;
  readonly declarer: Declarer;
  readonly status: StatusReporter;
  /** Those that are consuming, or still have handlers running. */
  readonly consumers: Set<QueueConsumer>;
  readonly relays: Set<{ readonly problem: string | undefined; close(options: CloseOptions): Promise<void> }>;
}

function deletedError(queue: string): WarrenError {
  return new WarrenError("not_found", `Queue '${queue}' was deleted`);
}

/** A consumer as the application sees it: one subscription after another, until it is cancelled. */
export class QueueConsumer implements Consumer {
  readonly tag = `sdk-${randomToken(9)}`;
  private scheduler: HandlerScheduler | undefined;
  /** The broker has ended its subscription, and the next has not begun. */
  isInterrupted = false;
  private isPaused = false;
  private readonly stopping = new AbortController();
  private cancelling: Promise<void> | undefined;

  constructor(
    private readonly plan: ConsumerPlan,
    private readonly connection: ConnectionParts,
  ) {}

  get queue(): string {
    return this.plan.queue;
  }

  get isCancelled(): boolean {
    return this.stopping.signal.aborted;
  }

  get unsettled(): number {
    return this.scheduler?.subscription.unsettled ?? 0;
  }

  async start(): Promise<void> {
    const { consumers } = this.connection;
    consumers.add(this);
    try {
      await this.subscribe();
    } catch (error) {
      consumers.delete(this);
      throw error;
    }
  }

  async pause(): Promise<void> {
    this.isPaused = true;
    this.scheduler?.pause();
    await this.flush();
  }

  async resume(): Promise<void> {
    if (this.isCancelled) throw new WarrenError("closed", `The consumer of queue '${this.queue}' was cancelled`);
    this.isPaused = false;
    this.scheduler?.resume();
    await this.flush();
  }

  cancel(): Promise<void> {
    this.cancelling ??= this.stop();
    return this.cancelling;
  }

  async close(options: CloseOptions = {}): Promise<void> {
    const graceMs = graceOf(options);
    const { scheduler } = this;
    const warn = warnUnlessClosed(this.connection.status.logger, "A consumer could not hand its messages back");
    const cancelling = this.cancel().catch(warn);
    // Called from a handler, this lets that handler be counted first.
    await undefined;
    if (scheduler) {
      await atMost(graceMs, scheduler.pool.done());
      scheduler.pool.abandon(new WarrenError("closed", `The consumer of queue '${this.queue}' was closed`));
      await atMost(HANDOVER_MS, Promise.all([cancelling, scheduler.subscription.close().catch(warn)]));
    }
    this.connection.consumers.delete(this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async flush(): Promise<void> {
    await this.scheduler?.subscription.flush();
  }

  /** The subscription rejoins by itself, but what it held has gone to others. */
  onSessionLost(): void {
    this.scheduler?.pool.abort(new WarrenError("timeout", "This process was taken for dead, and lost its messages"));
  }

  /** This connection has deleted the queue, so there is nothing to come back to. */
  onQueueDeleted(): void {
    this.scheduler?.pool.abandon(deletedError(this.queue));
    this.cancel().catch(warnUnlessClosed(this.connection.status.logger, "A consumer could not be cancelled"));
  }

  private async subscribe(): Promise<void> {
    const { transport, status } = this.connection;
    const { prefetch, readsAhead, exclusive, priority, timeoutMs, retry, ack } = this.plan.settings;
    const subscription = await transport.subscribe({
      queue: this.queue,
      tag: this.tag,
      sink: {
        deliver: (delivery) => scheduler.deliver(delivery),
        ended: (interruption) => void this.recover(interruption),
      },
      prefetch: this.isPaused ? 0 : prefetch,
      isAutoAck: ack === "auto",
      readsAhead,
      exclusive,
      priority,
      timeoutMs,
      timesJobs: true,
      retry,
    });
    const scheduler = new HandlerScheduler(subscription, this.plan, status);
    if (this.isCancelled) return subscription.close();
    this.scheduler = scheduler;
    // A handler may use the consumer, so the caller must have it first.
    setImmediate(() => (this.isPaused ? scheduler.pause() : scheduler.resume()));
  }

  private async recover(interruption: Interruption): Promise<void> {
    const { queue, scheduler } = this;
    const { declarer, status } = this.connection;
    this.scheduler = undefined;
    scheduler?.pause();
    scheduler?.pool.abandon(
      interruption.reason === "timeout"
        ? new WarrenError(
            "timeout",
            `A message of queue '${queue}' was held for longer than ${interruption.timeoutMs} ms`,
          )
        : deletedError(queue),
    );
    await declarer.deletionOf(queue);
    if (this.isCancelled) return;
    this.isInterrupted = true;
    status.report({ type: "consumer_interrupted", queue, reason: interruption.reason });
    const isBack = await persist(
      async () => {
        await declarer.restore(queue);
        await this.subscribe();
      },
      this.stopping.signal,
      (error) => status.report({ type: "recovery_delayed", queue, error }),
    );
    this.isInterrupted = false;
    if (isBack) status.report({ type: "consumer_resumed", queue });
  }

  private async stop(): Promise<void> {
    const { scheduler } = this;
    const { declarer, consumers } = this.connection;
    this.isPaused = true;
    this.stopping.abort();
    scheduler?.pause();
    try {
      await scheduler?.subscription.cancel();
      await declarer.forgetIfGone(this.queue);
    } finally {
      const forget = (): boolean => consumers.delete(this);
      void Promise.resolve(scheduler?.pool.done())
        .then(() => this.flush())
        .then(forget, forget);
    }
  }
}
