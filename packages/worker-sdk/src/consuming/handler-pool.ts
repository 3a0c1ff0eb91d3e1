import { DEFAULT_RETRY, type Verdict, WarrenError } from "@warrenmq/base";
import { InvalidBody } from "../messages/content.js";
import { type ReceivedMessage, type Settler, verdictFor } from "../messages/received.js";
import type { StatusReporter } from "../status.js";
import type { TransportSubscription } from "../transport.js";
import { isThenable } from "../waiting.js";
import { JobTimer } from "./job-timer.js";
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
  readonly timer: JobTimer;
  /** Each with the time of its start. */
  private readonly running = new Map<Job, number>();
  /** In manual mode: messages whose handlers have returned without settling them. */
  private readonly kept = new Map<ReceivedMessage, number>();
  private waiters: { isReady(): boolean; resolve(): void }[] = [];

  constructor(
    readonly subscription: TransportSubscription,
    private readonly plan: ConsumerPlan,
    readonly status: StatusReporter,
    private readonly onFreeSlot: () => void,
  ) {
    this.timer = new JobTimer(subscription, plan.settings.timeoutMs, {
      oldestStart: () => this.timed().reduce((oldest, [, startedAt]) => Math.min(oldest, startedAt), Infinity),
      timeOut: (startedBy, timeoutMs) => this.timeOut(startedBy, timeoutMs),
      onRenewed: onFreeSlot,
    });
  }

  get hasFreeSlot(): boolean {
    return this.running.size < this.plan.settings.concurrency && !this.timer.isRenewing;
  }

  start(job: Job): void {
    const startedAt = performance.now();
    let result: unknown;
    try {
      result = this.plan.handle(job, this);
    } catch (error) {
      this.fail(job, error);
      this.timer.renewIfDue();
      return;
    }
    if (!isThenable(result)) {
      this.succeed(job, startedAt);
      this.timer.renewIfDue();
      return;
    }
    this.running.set(job, startedAt);
    Promise.resolve(result).then(
      () => {
        if (this.running.has(job)) this.succeed(job, startedAt);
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
    return [...[...this.running.keys()].flat(), ...this.kept.keys()];
  }

  /** A handler that has settled its messages may run for as long as it likes. */
  private timed(): [Job, number][] {
    const kept = this.kept.entries().map(([message, startedAt]): [Job, number] => [[message], startedAt]);
    return [...this.running, ...kept].filter(([job]) => job.some(({ delivery }) => this.subscription.holds(delivery)));
  }

  /** Fails the overdue jobs and frees their slots, since their handlers may never end. */
  private timeOut(startedBy: number, timeoutMs: number): void {
    for (const [job, startedAt] of this.timed()) {
      if (startedAt > startedBy) continue;
      const error = new WarrenError("timeout", `The handler passed its timeout of ${timeoutMs} ms`);
      this.running.delete(job);
      this.fail(job, error);
      for (const message of job) message.abort(error);
    }
    this.wakeWaiters();
  }

  private succeed(job: Job, startedAt: number): void {
    const { subscription } = this;
    for (const message of job) {
      if (this.plan.settings.ack !== "manual") subscription.ack(message.delivery);
      else if (subscription.holds(message.delivery)) this.kept.set(message, startedAt);
    }
  }

  private finish(job: Job): void {
    if (!this.running.delete(job)) return;
    this.timer.renewIfDue();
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
