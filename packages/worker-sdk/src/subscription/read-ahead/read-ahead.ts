import type { Verdict } from "@warrenmq/base";
import { MOST_HELD_WITH_READ_AHEAD, ProgressLog, type ReadAheadTerms, type StallWatch } from "@warrenmq/core";
import type { DeliveryBuffer } from "../delivery-buffer.js";
import type { Delivery } from "../options.js";
import type { ExtraCredit, Registration } from "../registration.js";
import { PATIENCE_MS, Pace } from "./pace.js";
import { onEachTick } from "./ticker.js";

const SMALLEST_WINDOW = 2;
/** Covers the wait for a start, and the error in this process's idea of Redis's clock. */
const NEAR_EXPIRY_MS = 1000;
/** A delivery that starts this soon after it came has not waited behind another. */
const AT_ONCE_MS = 1;

export interface ReadAheadHost {
  readonly registration: Registration;
  readonly buffer: DeliveryBuffer;
  /** Given if the sink may block the event loop. */
  readonly watchForStall?: (watch: Omit<StallWatch, "partitionTag">) => void;
  /** Whether a delivery with this verdict is next in line again. */
  returnsAtOnce(verdict: Verdict): boolean;
  /** It is no longer off, or is off again. */
  setActive(isActive: boolean): void;
  releaseBuffer(): void;
  flush(): Promise<void>;
}

/**
 * Gives a quick consumer more credit in Redis than its prefetch, and keeps the surplus in the buffer, so that it waits
 * for no round trip and its acks share calls. The sink still never has more than the prefetch.
 *
 * - "off": Redis enforces the prefetch, and the consumer's pace is measured.
 * - "on": Redis has the extra credit, and knows that the subscription may hold what it has not started.
 * - "ending": the extra credit is being withdrawn. If anything is still waiting then, it is handed back.
 * - "handing_back": nothing starts and there is no credit at all, so that nothing overtakes what goes back.
 */
export class ReadAhead implements ExtraCredit {
  credit = 0;
  private state: "off" | "on" | "ending" | "handing_back" = "off";
  private readonly pace: Pace;
  /** Made with the first delivery, since it takes 50 kB. */
  private log: ProgressLog | undefined;
  /** What the sink has and has not settled, each with its slot in the log. */
  private readonly inHand = new Map<Delivery, number>();
  private terms: ReadAheadTerms | undefined;
  private clockOffsetMs = 0;
  private watched = { subscription: "", epoch: 0 };
  private isSinkFull = false;
  private stopTicks: (() => void) | undefined;
  private ending: Promise<void> | undefined;

  constructor(private readonly host: ReadAheadHost) {
    this.pace = new Pace(host.registration);
  }

  get isHalted(): boolean {
    return this.state === "handing_back";
  }

  get isRecalled(): boolean {
    return this.log?.isRecalled ?? false;
  }

  get hasWaiting(): boolean {
    return !this.host.buffer.isEmpty;
  }

  /** Says whether the buffer's next delivery may go to the sink now, and if so counts it as started. */
  admit(delivery: Delivery): boolean {
    const { inHand, pace } = this;
    const { prefetch } = this.host.registration;
    if (this.state === "off") {
      if (inHand.size >= prefetch) this.forgetLost();
      // Only a prefetch too large to read ahead with gets here.
      if (inHand.size >= MOST_HELD_WITH_READ_AHEAD) return true;
      if (delivery.abandoned || this.isNearExpiry(delivery)) pace.endStreak();
    } else if (!this.mayStart(delivery, prefetch)) {
      return false;
    }
    this.log ??= this.host.watchForStall && new ProgressLog();
    const slot = this.log ? this.log.start(delivery) : 0;
    if (slot === undefined) {
      this.onLate();
      return false;
    }
    if (inHand.size === 0) pace.onBusy();
    inHand.set(delivery, slot);
    return true;
  }

  /** Without a verdict, it was acked. */
  onSettled(delivery: Delivery, verdict: Verdict | undefined): void {
    const slot = this.inHand.get(delivery);
    if (slot === undefined) return;
    this.inHand.delete(delivery);
    this.log?.finish(slot, !verdict);
    this.pace.onSettled(this.inHand.size > 0);
    if (verdict && this.host.returnsAtOnce(verdict)) {
      this.handBack();
    } else if (this.isSinkFull) {
      this.isSinkFull = false;
      // Not from within the sink's own call, which may go on to settle more or to cancel.
      queueMicrotask(this.proceed);
    }
  }

  /** Redis has answered a settlement. Without terms, the queue's rules forbid reading ahead. */
  onAnswer(terms: ReadAheadTerms | undefined): void {
    const { registration } = this.host;
    this.pace.onAnswer();
    this.terms = terms;
    if (terms) this.clockOffsetMs = terms.now - performance.now();
    const window = terms ? Math.min(this.pace.window, MOST_HELD_WITH_READ_AHEAD - registration.prefetch) : 0;
    if (this.state === "off") {
      if (window >= SMALLEST_WINDOW && registration.prefetch > 0) this.begin(window);
    } else if (this.state === "on") {
      const { subscription, epoch } = this.watched;
      if (window > 0 && subscription === registration.id && epoch === registration.epoch) this.credit = window;
      else this.end("ending");
    }
  }

  /** Returns at once all that has not started. */
  handBack(): void {
    this.end("handing_back");
  }

  /** Resolves once Redis has back all that was read ahead. */
  async stop(): Promise<void> {
    this.end(this.hasWaiting ? "handing_back" : "ending");
    if (this.ending === undefined) return;
    // Unlike the ending, a flush fails if Redis stays away.
    while (this.ending !== undefined) await this.host.flush();
    await this.host.flush();
  }

  private readonly proceed = (): void => this.host.buffer.proceed();

  private mayStart(delivery: Delivery, prefetch: number): boolean {
    if (this.state === "handing_back") return false;
    if (this.inHand.size >= prefetch) {
      this.isSinkFull = true;
      return false;
    }
    // A crash during read-ahead costs no attempt, so a message that may have caused one must run without it.
    const isNearExpiry = this.isNearExpiry(delivery);
    if (delivery.abandoned || (isNearExpiry && this.host.buffer.waitedMs > AT_ONCE_MS)) {
      this.handBack();
      return false;
    }
    if (isNearExpiry) this.end("ending");
    return true;
  }

  private isNearExpiry(delivery: Delivery): boolean {
    const ttlMs = Math.min(delivery.ttlMs ?? Infinity, this.terms?.messageTtlMs ?? Infinity);
    return ttlMs < Infinity && delivery.enqueuedAt + ttlMs < performance.now() + this.clockOffsetMs + NEAR_EXPIRY_MS;
  }

  /** Drops the deliveries that a failover or a lost session took away. */
  private forgetLost(): void {
    for (const [delivery, slot] of this.inHand) {
      if (this.host.registration.tracker.holds(delivery)) continue;
      this.inHand.delete(delivery);
      this.log?.finish(slot, false);
    }
  }

  private begin(window: number): void {
    const { log, host } = this;
    const { registration } = host;
    this.forgetLost();
    if (this.inHand.size !== registration.tracker.heldCount) return;
    for (const { abandoned } of this.inHand.keys()) if (abandoned) return;
    this.state = "on";
    this.credit = window;
    registration.readAhead = this;
    this.watched = { subscription: registration.id, epoch: registration.epoch };
    this.stopTicks = onEachTick(() => this.tick());
    host.setActive(true);
    if (log)
      host.watchForStall?.({ ...this.watched, queue: registration.queue, memory: log.memory, watch: log.beginWatch() });
    // Acks may wait only once Redis has the credit that makes up for them.
    registration.onPoll();
  }

  private tick(): void {
    const { registration, buffer } = this.host;
    this.log?.pulse();
    if (this.isRecalled || buffer.waitedMs > PATIENCE_MS) {
      this.onLate();
    } else if (this.pace.hasStopped()) {
      this.end(this.hasWaiting ? "handing_back" : "ending");
    } else {
      this.pace.onPunctual();
      if (registration.tracker.unsentAcks > 0) registration.onPoll();
    }
  }

  private onLate(): void {
    if (this.state === "on") this.pace.onLate(this.credit);
    this.handBack();
  }

  private end(state: "ending" | "handing_back"): void {
    this.pace.endStreak();
    if (this.state === "off" || this.state === "handing_back") return;
    this.state = state;
    this.credit = 0;
    this.ending ??= this.windDown();
  }

  private async windDown(): Promise<void> {
    const { log, host } = this;
    const { registration, buffer } = host;
    for (let isDone = false; !isDone; ) {
      const wasRecalled = this.isRecalled;
      if (wasRecalled) {
        this.state = "handing_back";
        registration.onDisrupted();
      }
      if (this.state === "handing_back") host.releaseBuffer();
      registration.hasNews = true;
      try {
        await host.flush();
      } catch {
        // The subscription reports the failure, and paces the retries.
        continue;
      }
      if (wasRecalled) log?.endRecall();
      if (buffer.isEmpty) isDone = log?.endWatch() ?? true;
      else this.handBack();
    }
    this.stopTicks?.();
    host.setActive(false);
    this.state = "off";
    this.ending = undefined;
    this.pace.endStreak();
    registration.readAhead = undefined;
    registration.onPoll();
  }
}
