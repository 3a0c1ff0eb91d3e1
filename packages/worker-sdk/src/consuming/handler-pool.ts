import { DEFAULT_RETRY, type Verdict } from "@warrenmq/base";
import { InvalidBody } from "../messages/content.js";
import { type ReceivedMessage, type Settler, verdictFor } from "../messages/received.js";
import type { StatusReporter } from "../status.js";
import type { TransportSubscription } from "../transport.js";
import { isThenable } from "../waiting.js";
import type { ConsumerSettings } from "./settings.js";

const RESTORE: Verdict = { verdict: "restore" };

/** The messages of one run of a handler: one, or a batch. */
export type Job = [ReceivedMessage, ...ReceivedMessage[]];

/** Returns a promise only if it has to. */
export type JobHandler = (job: Job, pool: HandlerPool) => unknown;

export interface ConsumerPlan {
  readonly queue: string;
  readonly settings: ConsumerSettings;
  readonly handle: JobHandler;
}

/** Runs the handlers of one subscription, and settles each message by how its handler ended. */
export class HandlerPool implements Settler {
  private readonly running = new Set<Job>();
  /** In manual mode: messages whose handlers have returned without settling them. */
  private readonly kept = new Set<ReceivedMessage>();
  private waiters: { isReady(): boolean; resolve(): void }[] = [];

  constructor(
    readonly subscription: TransportSubscription,
    private readonly plan: ConsumerPlan,
    readonly status: StatusReporter,
    private readonly onFreeSlot: () => void,
  ) {}

  get hasFreeSlot(): boolean {
    return this.running.size < this.plan.settings.concurrency;
  }

  start(job: Job): void {
    let result: unknown;
    try {
      result = this.plan.handle(job, this);
    } catch (error) {
      this.fail(job, error);
      return;
    }
    if (!isThenable(result)) {
      this.succeed(job);
      return;
    }
    this.running.add(job);
    Promise.resolve(result).then(
      () => {
        if (this.running.has(job)) this.succeed(job);
        this.finish(job);
      },
      (error: unknown) => {
        if (this.running.has(job)) this.fail(job, error);
        this.finish(job);
      },
    );
  }

  /** For messages that have waited, and may have been taken away meanwhile. */
  startHeld(messages: ReceivedMessage[]): void {
    const held = messages.filter(({ delivery }) => this.subscription.holds(delivery));
    if (held.length > 0) this.start(held as Job);
  }

  isLastAttempt({ attempt }: ReceivedMessage): boolean {
    return attempt >= (this.plan.settings.retry ?? this.subscription.queueSettings.retry ?? DEFAULT_RETRY).maxAttempts;
  }

  settle(message: ReceivedMessage, verdict?: Verdict): void {
    if (verdict) this.subscription.settle(message.delivery, verdict);
    else this.subscription.ack(message.delivery);
    if (this.kept.size > 0 && this.kept.delete(message)) this.wakeWaiters();
  }

  fail(job: Job, error: unknown): void {
    const culprit = error instanceof InvalidBody ? job.find((message) => error.isAbout(message)) : undefined;
    const verdict = verdictFor(error);
    for (const message of job) {
      const wasHeld = this.subscription.holds(message.delivery);
      const isInnocent = culprit !== undefined && message !== culprit;
      this.settle(message, isInnocent ? RESTORE : verdict);
      if (isInnocent || verdict.verdict === "postpone") continue;
      const { id: messageId, attempt } = message;
      const isLast = verdict.verdict === "bury" || this.isLastAttempt(message);
      const outcome = !wasHeld ? "none" : isLast ? "dead_letter" : "retry";
      this.status.report({ type: "handler_failed", queue: this.plan.queue, messageId, attempt, error, outcome });
    }
  }

  /** Resolves when no handler is running. */
  idle(): Promise<void> {
    return this.until(() => this.running.size === 0);
  }

  /** Resolves when, besides, the application has settled every message that it kept. */
  done(): Promise<void> {
    return this.until(() => this.running.size === 0 && this.kept.size === 0);
  }

  /** Tells the handlers that their messages are no longer theirs. */
  abort(reason: Error): void {
    for (const message of this.inHand()) message.abort(reason);
    this.kept.clear();
    this.wakeWaiters();
  }

  /** Hands every message back, and stops waiting for the handlers, which may never end. */
  abandon(reason: Error): void {
    for (const { delivery } of this.inHand()) this.subscription.settle(delivery, RESTORE);
    this.abort(reason);
    this.running.clear();
    this.wakeWaiters();
  }

  private inHand(): ReceivedMessage[] {
    return [...[...this.running].flat(), ...this.kept];
  }

  private succeed(job: Job): void {
    const { subscription } = this;
    for (const message of job) {
      if (this.plan.settings.ack !== "manual") subscription.ack(message.delivery);
      else if (subscription.holds(message.delivery)) this.kept.add(message);
    }
  }

  private finish(job: Job): void {
    if (!this.running.delete(job)) return;
    this.onFreeSlot();
    this.wakeWaiters();
  }

  private async until(isReady: () => boolean): Promise<void> {
    if (!isReady()) await new Promise<void>((resolve) => this.waiters.push({ isReady, resolve }));
  }

  private wakeWaiters(): void {
    if (this.waiters.length === 0) return;
    for (const waiter of this.waiters.splice(0)) {
      if (waiter.isReady()) waiter.resolve();
      else this.waiters.push(waiter);
    }
  }
}
