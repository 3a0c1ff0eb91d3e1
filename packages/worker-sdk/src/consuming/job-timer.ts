import type { TransportSubscription } from "../transport.js";
import { atMost } from "../waiting.js";

interface TimedJobs {
  /** When the oldest job that still holds a message started; Infinity if there is none. */
  oldestStart(): number;
  timeOut(startedBy: number, timeoutMs: number): void;
  /** Jobs may start again. */
  onRenewed(): void;
}

const RENEWALS_PER_TIMEOUT = 4;
const CHECKS_PER_TIMEOUT = 10;
const SHORTEST_CHECK_MS = 10;
const LONGEST_CHECK_MS = 1000;
/** Jobs time out, and start, even while the broker is away. */
const RENEWAL_PATIENCE_MS = 1000;

/**
 * Enforces the consumer timeout on each job, from its own start. The broker knows only when it delivered a message, so
 * it steps in only when the renewals stop, as they do when a handler blocks the event loop for good.
 */
export class JobTimer {
  /** No job may start meanwhile: a row of them that never yields would keep the renewal from being sent. */
  isRenewing = false;
  private renewAt = 0;
  private checking: NodeJS.Timeout | undefined;

  constructor(
    private readonly subscription: TransportSubscription,
    private readonly ownTimeoutMs: number | undefined,
    private readonly jobs: TimedJobs,
  ) {
    this.planRenewal();
  }

  /** Keeps checking for as long as the subscription holds anything. */
  watch(): void {
    if (this.checking !== undefined) return;
    const delayMs = Math.min(Math.max(this.timeoutMs / CHECKS_PER_TIMEOUT, SHORTEST_CHECK_MS), LONGEST_CHECK_MS);
    this.checking = setTimeout(() => this.check(), delayMs).unref();
  }

  renewIfDue(): void {
    if (performance.now() >= this.renewAt) void this.renew();
  }

  private get timeoutMs(): number {
    return this.ownTimeoutMs ?? this.subscription.queueSettings.consumerTimeoutMs;
  }

  private planRenewal(): void {
    this.renewAt = performance.now() + this.timeoutMs / RENEWALS_PER_TIMEOUT;
  }

  private check(): void {
    this.checking = undefined;
    if (this.subscription.unsettled === 0) return;
    this.watch();
    // A policy may have raised the timeout, so even an overdue job waits for a renewal.
    if (this.jobs.oldestStart() + this.timeoutMs <= performance.now()) void this.renew();
    else this.renewIfDue();
  }

  private async renew(): Promise<void> {
    if (this.isRenewing) return;
    this.isRenewing = true;
    // The subscription reports its own trouble with the broker.
    await atMost(RENEWAL_PATIENCE_MS, this.subscription.renew()).catch(() => {});
    this.isRenewing = false;
    this.planRenewal();
    this.jobs.timeOut(performance.now() - this.timeoutMs, this.timeoutMs);
    this.jobs.onRenewed();
  }
}
