import { DEFAULT_RETRY, randomToken, WarrenError, warnUnlessClosed } from "@warrenmq/base";
import type { RetryPolicy, Vhost } from "@warrenmq/core";
import type { StatusReporter } from "../status.js";
import type { Ending } from "../subscription/options.js";
import { Subscription } from "../subscription/subscription.js";
import type { Topology } from "../topology.js";
import { atMost, persist } from "../waiting.js";
import type { Work } from "./handlers.js";
import { Intake } from "./intake.js";
import { type CloseOptions, type ConsumerSettings, graceOf } from "./settings.js";

/** How long closing waits for Redis once the handlers are done. What is left then goes back when the session ends. */
export const HANDOVER_MS = 5000;
/** A queue's own retry policy comes before this one. */
export const FALLBACK_RETRY: RetryPolicy & { isDefault: true } = { ...DEFAULT_RETRY, isDefault: true };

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
}

/** What the consumers of a connection share. */
export interface Surroundings {
  readonly vhost: Vhost;
  readonly connection: string;
  readonly topology: Topology;
  readonly status: StatusReporter;
  /** Those that are consuming, or still have handlers running. */
  readonly consumers: Set<QueueConsumer>;
}

function deletedError(queue: string): WarrenError {
  return new WarrenError("not_found", `Queue '${queue}' was deleted`);
}

/** A consumer as the application sees it: one subscription after another, until it is cancelled. */
export class QueueConsumer implements Consumer {
  readonly tag = `sdk-${randomToken(9)}`;
  private intake: Intake | undefined;
  private isPaused = false;
  private readonly stopping = new AbortController();
  private cancelling: Promise<void> | undefined;

  constructor(
    readonly queue: string,
    private readonly settings: ConsumerSettings,
    private readonly work: Work,
    private readonly surroundings: Surroundings,
  ) {}

  get isCancelled(): boolean {
    return this.stopping.signal.aborted;
  }

  get unsettled(): number {
    return this.intake?.subscription.unsettled ?? 0;
  }

  async start(): Promise<void> {
    const { consumers } = this.surroundings;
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
    this.intake?.pause();
    await this.flush();
  }

  async resume(): Promise<void> {
    if (this.isCancelled) throw new WarrenError("closed", `The consumer of queue '${this.queue}' was cancelled`);
    this.isPaused = false;
    this.intake?.resume();
    await this.flush();
  }

  cancel(): Promise<void> {
    this.cancelling ??= this.stop();
    return this.cancelling;
  }

  async close(options: CloseOptions = {}): Promise<void> {
    const graceMs = graceOf(options);
    const { intake } = this;
    const warn = warnUnlessClosed(this.surroundings.status.logger, "A consumer could not hand its messages back");
    const cancelling = this.cancel().catch(warn);
    // Called from a handler, this lets that handler be counted first.
    await undefined;
    if (intake) {
      await atMost(graceMs, intake.runner.done());
      intake.runner.abandon(new WarrenError("closed", `The consumer of queue '${this.queue}' was closed`));
      await atMost(HANDOVER_MS, Promise.all([cancelling, intake.subscription.close().catch(warn)]));
    }
    this.surroundings.consumers.delete(this);
  }

  async flush(): Promise<void> {
    await this.intake?.subscription.flush();
  }

  /** The subscription rejoins by itself, but what it held has gone to others. */
  onSessionLost(): void {
    this.intake?.runner.abort(new WarrenError("timeout", "This process was taken for dead, and lost its messages"));
  }

  /** This connection has deleted the queue, so there is nothing to come back to. */
  onQueueDeleted(): void {
    this.intake?.runner.abandon(deletedError(this.queue));
    this.cancel().catch(warnUnlessClosed(this.surroundings.status.logger, "A consumer could not be cancelled"));
  }

  private async subscribe(): Promise<void> {
    const { queue, settings, work } = this;
    const { vhost, connection, status } = this.surroundings;
    const { prefetch, exclusive, priority, timeoutMs, retry = FALLBACK_RETRY } = settings;
    const subscription = await Subscription.open(vhost, {
      queue,
      connection,
      sink: { deliver: (delivery) => intake.deliver(delivery), ended: (ending) => void this.recover(ending) },
      prefetch: this.isPaused ? 0 : prefetch,
      exclusive,
      priority,
      timeoutMs,
      retry,
      labels: { channel: connection, consumerTag: this.tag, noAck: settings.ack === "auto", arguments: {} },
    });
    const maxAttempts = (): number =>
      (settings.retry ?? vhost.definitions.settingsOf(subscription.queue).retry ?? retry).maxAttempts;
    const intake = new Intake(subscription, { queue, settings, work, status, maxAttempts });
    if (this.isCancelled) return subscription.close();
    this.intake = intake;
    // A handler may use the consumer, so the caller must have it first.
    setImmediate(() => (this.isPaused ? intake.pause() : intake.resume()));
  }

  private async recover(ending: Ending): Promise<void> {
    const { queue, intake } = this;
    const { topology, status } = this.surroundings;
    this.intake = undefined;
    intake?.pause();
    intake?.runner.abandon(
      ending.reason === "timeout"
        ? new WarrenError("timeout", `A message of queue '${queue}' was held for longer than ${ending.timeoutMs} ms`)
        : deletedError(queue),
    );
    await topology.deletionOf(queue);
    if (this.isCancelled) return;
    status.report({ type: "consumer_interrupted", queue, reason: ending.reason });
    const isBack = await persist(
      async () => {
        await topology.restore(queue);
        await this.subscribe();
      },
      this.stopping.signal,
      (error) => status.report({ type: "recovery_delayed", queue, error }),
    );
    if (isBack) status.report({ type: "consumer_resumed", queue });
  }

  private async stop(): Promise<void> {
    const { intake } = this;
    const { topology, consumers } = this.surroundings;
    this.isPaused = true;
    this.stopping.abort();
    intake?.pause();
    try {
      await intake?.subscription.cancel();
      topology.forgetIfGone(this.queue);
    } finally {
      const forget = (): boolean => consumers.delete(this);
      void Promise.resolve(intake?.runner.done())
        .then(() => this.flush())
        .then(forget, forget);
    }
  }
}
