import { warnUnlessClosed } from "@warrenmq/base";
import type { Verdict } from "@warrenmq/core";
import { ReceivedMessage } from "../messages/received.js";
import type { Delivery } from "../subscription/options.js";
import type { Subscription } from "../subscription/subscription.js";
import type { Job } from "./handlers.js";
import { type Assignment, Runner } from "./runner.js";

const RELEASE: Verdict = { verdict: "release" };
/** One crash is most likely a deploy or the machine, and no reason to slow down. */
const CRASHES_BEFORE_SUSPICION = 2;

/** A crash takes the whole process, so the suspects of all its consumers take turns. */
let lastTrial: Promise<void> = Promise.resolve();

/**
 * Decides when each delivery of one subscription starts: at once, in a batch, or alone because it may be what killed
 * its last workers. What cannot start yet stays in the subscription, whose window bounds the memory.
 */
export class Intake {
  readonly runner: Runner;
  private gathering: ReceivedMessage[] = [];
  private stopTimer: (() => void) | undefined;
  /** Formed and waiting for a slot. */
  private readonly waiting: Job[] = [];
  /** Nothing else starts until it has run alone. */
  private suspect: ReceivedMessage | undefined;
  private isOnTrial = false;
  private isPaused = false;

  constructor(
    readonly subscription: Subscription,
    private readonly assignment: Assignment,
  ) {
    this.runner = new Runner(subscription, assignment, () => this.proceed());
  }

  /** Says whether there is room for another. */
  deliver(delivery: Delivery): boolean {
    if (this.isPaused) {
      this.subscription.settle(delivery, RELEASE);
      return true;
    }
    const message = new ReceivedMessage(delivery, this.runner);
    const { batch } = this.assignment.settings;
    if (delivery.abandoned && (delivery.failedAttempts >= CRASHES_BEFORE_SUSPICION || this.isLastAttempt(message))) {
      this.closeBatch();
      this.suspect = message;
      void this.runAlone(message);
    } else if (!batch) {
      this.offer([message]);
    } else if (message.attempt > 1 && this.isLastAttempt(message)) {
      // A batch fails as a whole, which must not cost the others their last attempt.
      this.closeBatch();
      this.offer([message]);
    } else {
      this.gather(message, batch.size, batch.waitMs);
    }
    return this.hasRoom;
  }

  /** Stops deliveries, and hands back those that have not started. */
  pause(): void {
    this.isPaused = true;
    this.subscription.setPrefetch(0);
    this.stopTimer?.();
    const unstarted = [...this.waiting.splice(0).flat(), ...this.gathering.splice(0)];
    if (this.suspect) unstarted.push(this.suspect);
    this.suspect = undefined;
    for (const { delivery } of unstarted) this.subscription.settle(delivery, RELEASE);
    this.subscription.resume();
  }

  resume(): void {
    this.isPaused = false;
    this.subscription.setPrefetch(this.assignment.settings.prefetch);
    this.proceed();
  }

  private get hasRoom(): boolean {
    return this.isPaused || (this.runner.hasFreeSlot && !this.suspect && !this.isOnTrial && this.waiting.length === 0);
  }

  private isLastAttempt(message: ReceivedMessage): boolean {
    return message.attempt >= this.assignment.maxAttempts();
  }

  private offer(job: Job): void {
    if (this.runner.hasFreeSlot && !this.isOnTrial && this.waiting.length === 0) this.runner.start(job);
    else this.waiting.push(job);
  }

  private proceed(): void {
    while (this.waiting.length > 0 && this.runner.hasFreeSlot && !this.isOnTrial) {
      this.startIfHeld(this.waiting.shift() as Job);
    }
    if (this.hasRoom) this.subscription.resume();
  }

  private stillHeld(messages: ReceivedMessage[]): Job | undefined {
    const held = messages.filter(({ delivery }) => this.subscription.holds(delivery));
    return held.length > 0 ? (held as Job) : undefined;
  }

  private startIfHeld(messages: ReceivedMessage[]): void {
    const job = this.stillHeld(messages);
    if (job) this.runner.start(job);
  }

  private gather(message: ReceivedMessage, size: number, waitMs: number): void {
    const count = this.gathering.push(message);
    if (count >= size) {
      this.closeBatch();
    } else if (count === 1 && waitMs > 0) {
      const timer = setTimeout(() => this.closeBatch(), waitMs);
      this.stopTimer = () => clearTimeout(timer);
    } else if (count === 1) {
      const timer = setImmediate(() => this.closeBatch());
      this.stopTimer = () => clearImmediate(timer);
    }
  }

  private closeBatch(): void {
    this.stopTimer?.();
    const job = this.stillHeld(this.gathering);
    this.gathering = [];
    if (job) this.offer(job);
  }

  private async runAlone(message: ReceivedMessage): Promise<void> {
    const { subscription, runner } = this;
    const warn = warnUnlessClosed(this.assignment.status.logger, "A suspect message could not be marked");
    await runner.idle();
    lastTrial = lastTrial.then(async () => {
      if (this.suspect !== message) return;
      await subscription.isolate(message.delivery).catch(warn);
      if (this.suspect === message) {
        this.suspect = undefined;
        this.isOnTrial = true;
        this.startIfHeld([message]);
        await runner.idle();
      }
      // The verdict must be stored before anything else gets the chance to crash.
      await subscription.isolate(undefined).catch(warn);
      this.isOnTrial = false;
      this.proceed();
    });
  }
}
