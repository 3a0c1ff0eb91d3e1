import type { Verdict } from "@warrenmq/base";
import { ReceivedMessage } from "../messages/received.js";
import type { StatusReporter } from "../status.js";
import type { IncomingMessage, TransportSubscription } from "../transport.js";
import { BatchCollector } from "./batches.js";
import { type ConsumerPlan, HandlerPool } from "./handler-pool.js";
import { SuspectIsolation } from "./suspects.js";

const RELEASE: Verdict = { verdict: "release" };

/**
 * Decides when each delivery of one subscription starts. What cannot start yet stays in the subscription, whose window
 * bounds the memory.
 */
export class HandlerScheduler {
  readonly pool: HandlerPool;
  /** Jobs that were delivered with no slot free. */
  private readonly waiting: ReceivedMessage[][] = [];
  private readonly batches: BatchCollector | undefined;
  private readonly isolation: SuspectIsolation;
  private isPaused = false;

  constructor(
    readonly subscription: TransportSubscription,
    private readonly plan: ConsumerPlan,
    status: StatusReporter,
  ) {
    const { batch } = plan.settings;
    this.pool = new HandlerPool(subscription, plan, status, () => this.proceed());
    this.batches = batch && new BatchCollector(batch, (messages) => this.enqueue(messages));
    this.isolation = new SuspectIsolation(this.pool, () => this.proceed());
  }

  /** Says whether there is room for another. */
  deliver(delivery: IncomingMessage): boolean {
    const message = new ReceivedMessage(delivery, this.pool);
    this.pool.timer.watch();
    if (this.isPaused) {
      this.subscription.settle(delivery, RELEASE);
    } else if (this.isolation.suspects(message)) {
      this.batches?.flush();
      void this.isolation.runAlone(message);
    } else if (this.batches) {
      this.batches.add(message, delivery.failedAttempts > 0 && this.pool.isLastAttempt(message));
    } else if (this.hasRoom) {
      this.pool.start([message]);
    } else {
      this.waiting.push([message]);
    }
    return this.isPaused || this.hasRoom;
  }

  /** Stops deliveries, and hands back those that have not started. */
  pause(): void {
    this.isPaused = true;
    this.subscription.setPrefetch(0);
    const unstarted = [...this.waiting.splice(0).flat(), ...(this.batches?.take() ?? []), ...this.isolation.take()];
    for (const { delivery } of unstarted) this.subscription.settle(delivery, RELEASE);
    this.subscription.resume();
  }

  resume(): void {
    this.isPaused = false;
    this.subscription.setPrefetch(this.plan.settings.prefetch);
    this.proceed();
  }

  private get hasRoom(): boolean {
    return this.pool.hasFreeSlot && !this.isolation.isBusy && this.waiting.length === 0;
  }

  private enqueue(messages: ReceivedMessage[]): void {
    if (this.hasRoom) this.pool.startHeld(messages);
    else this.waiting.push(messages);
  }

  private proceed(): void {
    while (this.waiting.length > 0 && this.pool.hasFreeSlot && !this.isolation.isRunning) {
      this.pool.startHeld(this.waiting.shift() as ReceivedMessage[]);
    }
    if (this.isPaused || this.hasRoom) this.subscription.resume();
  }
}
