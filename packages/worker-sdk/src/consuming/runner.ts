import type { Verdict } from "@warrenmq/core";
import { InvalidBody } from "../messages/content.js";
import { type Holder, type ReceivedMessage, verdictFor } from "../messages/received.js";
import type { StatusReporter } from "../status.js";
import type { Subscription } from "../subscription/subscription.js";
import { isThenable } from "../waiting.js";
import type { Job, Work } from "./handlers.js";
import type { ConsumerSettings } from "./settings.js";

const RESTORE: Verdict = { verdict: "restore" };

export interface Assignment {
  readonly queue: string;
  readonly settings: ConsumerSettings;
  readonly work: Work;
  readonly status: StatusReporter;
  /** As it stands now, since a policy can change it. */
  maxAttempts(): number;
}

/** Runs the handlers of one subscription, and settles each message by how its handler ended. */
export class Runner implements Holder {
  private readonly running = new Set<Job>();
  /** In manual mode: messages whose handlers have returned without settling them. */
  private readonly kept = new Set<ReceivedMessage>();
  private waiters: { isReady(): boolean; resolve(): void }[] = [];
  private isAbandoned = false;

  constructor(
    private readonly subscription: Subscription,
    private readonly assignment: Assignment,
    private readonly onFreeSlot: () => void,
  ) {}

  get hasFreeSlot(): boolean {
    return this.running.size < this.assignment.settings.concurrency;
  }

  start(job: Job): void {
    let result: unknown;
    try {
      result = this.run(job);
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
        this.succeed(job);
        this.finish(job);
      },
      (error: unknown) => {
        this.fail(job, error);
        this.finish(job);
      },
    );
  }

  settle(message: ReceivedMessage, verdict?: Verdict): void {
    if (verdict) this.subscription.settle(message.delivery, verdict);
    else this.subscription.ack(message.delivery);
    if (this.kept.size > 0 && this.kept.delete(message)) this.wakeWaiters();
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
    this.isAbandoned = true;
    for (const { delivery } of this.inHand()) this.subscription.settle(delivery, RESTORE);
    this.abort(reason);
    this.running.clear();
    this.wakeWaiters();
  }

  private inHand(): ReceivedMessage[] {
    return [...[...this.running].flat(), ...this.kept];
  }

  private run(job: Job): unknown {
    const { screen } = this.assignment.work;
    if (!screen) return this.runValid(job);
    if (job.length > 1) return this.screenBatch(job);
    const screening = screen(job[0]);
    return screening ? screening.then(() => this.runValid(job)) : this.runValid(job);
  }

  /** An invalid message fails by itself, and the batch goes on without it. */
  private async screenBatch(job: Job): Promise<unknown> {
    const valid: ReceivedMessage[] = [];
    for (const message of job) {
      try {
        const screening = this.assignment.work.screen?.(message);
        if (screening) await screening;
        valid.push(message);
      } catch (error) {
        this.fail([message], error);
      }
    }
    job.length = 0;
    for (const message of valid) job.push(message);
    return valid.length > 0 ? this.runValid(job) : undefined;
  }

  private runValid(job: Job): unknown {
    const { work, settings } = this.assignment;
    if (this.isAbandoned) return undefined;
    if (settings.ack !== "auto") return work.run(job);
    for (const message of job) message.ack();
    // An ack that could not be confirmed is sent again, so the handler must run either way.
    const run = (): unknown => work.run(job);
    return this.subscription.flush().then(run, run);
  }

  private succeed(job: Job): void {
    const { subscription } = this;
    for (const message of job) {
      if (this.assignment.settings.ack !== "manual") subscription.ack(message.delivery);
      else if (subscription.holds(message.delivery)) this.kept.add(message);
    }
  }

  private fail(job: Job, error: unknown): void {
    if (this.isAbandoned) return;
    const culprit = error instanceof InvalidBody ? job.find((message) => error.isAbout(message)) : undefined;
    const verdict = verdictFor(error);
    for (const message of job) {
      const wasHeld = this.subscription.holds(message.delivery);
      const isInnocent = culprit !== undefined && message !== culprit;
      this.settle(message, isInnocent ? RESTORE : verdict);
      if (isInnocent || verdict.verdict === "postpone") continue;
      const { queue, status } = this.assignment;
      const { id: messageId, attempt } = message;
      const isLast = verdict.verdict === "bury" || attempt >= this.assignment.maxAttempts();
      const outcome = !wasHeld ? "none" : isLast ? "dead_letter" : "retry";
      status.report({ type: "handler_failed", queue, messageId, attempt, error, outcome });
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
