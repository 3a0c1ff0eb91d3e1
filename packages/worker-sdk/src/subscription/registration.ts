import { randomToken } from "@warrenmq/base";
import {
  type ConsumerOperations,
  type DeliveryBatch,
  encodeAcks,
  type Inbox,
  OperationError,
  type ReadAheadTerms,
  type Receiver,
  type Refusal,
} from "@warrenmq/core";
import { AckTracker, type Settled } from "./ack-tracker.js";
import { BatchSequencer } from "./batch-sequencer.js";
import type { SubscriptionOptions } from "./options.js";

/** How much may be on its way to this subscription, or waiting in its buffer. */
const WINDOW_BYTES = 2 * 1024 * 1024;
const LARGEST_PREFETCH = 2 ** 31;
const REST_MS = 5;
const MOST_RESTING_ACKS = 250;

export interface RegistrationEvents {
  onBatch(batch: DeliveryBatch): void;
  /** There is something to tell Redis. */
  onWork(): void;
  onSettled(terms: ReadAheadTerms | undefined): void;
  onQueueGone(): void;
  /** The cost of the batches that have come and are not consumed yet. */
  bufferedCost(): number;
}

/** What read-ahead/ changes in a registration. */
export interface ExtraCredit {
  /** In messages, beyond the prefetch. */
  readonly credit: number;
  /** There is no credit at all for now. */
  readonly isHalted: boolean;
  /** The session's thread has stepped in, so a delivery that Redis lists and this process does not never started. */
  readonly isRecalled: boolean;
}

type Result<Name extends keyof ConsumerOperations> = ConsumerOperations[Name]["result"];
type Details<Name extends keyof ConsumerOperations> = Omit<
  ConsumerOperations[Name]["request"],
  "queue" | "subscription"
>;
type Question = "pull" | "cancel" | "reset" | "pending";
type Accepted<Name extends keyof ConsumerOperations> = Exclude<Result<Name>, Refusal>;

/**
 * Keeps a subscription's record in Redis in step with this process. Its owner makes one call at a time.
 *
 * - "absent": Redis has no record, as at first or after the session was lost. `join` makes one under a new id.
 * - "in_step": settlements are trusted.
 * - "stale": they are not, until resync.ts has done its work.
 */
export class Registration implements Receiver {
  readonly tracker = new AckTracker();
  state: "absent" | "in_step" | "stale" | "over" = "absent";
  prefetch: number;
  /** Set while the subscription may hold deliveries beyond its prefetch. */
  readAhead: ExtraCredit | undefined;
  /** The ref of the delivery that is being handled alone. */
  isolated: string | undefined;
  /** Something other than a settlement is waiting to be sent. */
  hasNews = false;
  /** A call with acks awaits its answer. */
  isSettling = false;
  id = "";
  private freed = 0;
  private resting: NodeJS.Timeout | undefined;
  private readonly sequencer: BatchSequencer;

  constructor(
    private readonly inbox: Inbox,
    readonly queue: string,
    private readonly options: SubscriptionOptions,
    private readonly events: RegistrationEvents,
  ) {
    this.prefetch = options.prefetch ?? Number.POSITIVE_INFINITY;
    this.sequencer = new BatchSequencer(
      (batch) => {
        this.tracker.hold(batch.deliveries);
        events.onBatch(batch);
      },
      () => this.onDisrupted(),
    );
  }

  /**
   * Whether settlements should be sent now. Each call costs an fsync that publishers queue behind, so for a moment
   * after one, a few acks wait for more, as long as they leave most of the credit free.
   */
  get hasSettlementsDue(): boolean {
    const { unsentAcks, heldCount, hasVerdicts } = this.tracker;
    if (hasVerdicts || unsentAcks === 0) return hasVerdicts;
    if (this.readAhead) return unsentAcks * 2 >= this.readAhead.credit;
    return !this.resting || unsentAcks >= MOST_RESTING_ACKS || (unsentAcks + heldCount) * 2 >= this.prefetch;
  }

  get epoch(): number {
    return this.sequencer.epoch;
  }

  onBatch(batch: DeliveryBatch): void {
    // An ending counts whatever its place.
    if (batch.head.ended) this.events.onBatch(batch);
    else this.sequencer.accept(batch);
    if (batch.head.callBack) this.onPoll();
  }

  onDisrupted(): void {
    if (this.state !== "in_step") return;
    this.state = "stale";
    this.events.onWork();
  }

  onPoll(): void {
    this.hasNews = true;
    this.events.onWork();
  }

  onSessionLost(): void {
    this.forget("absent");
    this.events.onWork();
  }

  /** Gives back part of the window. It travels with the next settlement, unless it is a lot. */
  free(cost: number): void {
    this.freed += cost;
    if (this.freed >= WINDOW_BYTES / 2) this.onPoll();
  }

  /** Resolves once the batches that Redis has reported sending have come. */
  caughtUp(): Promise<void> {
    return this.sequencer.caughtUp();
  }

  /** Says whether another consumer's exclusive use, or this one's, stood in the way. */
  async join(): Promise<"in_exclusive_use" | undefined> {
    await this.inbox.open();
    if (this.state === "over") return undefined;
    const { sink, exclusive, priority = 0, timeoutMs, timesJobs, retry, labels = {} } = this.options;
    const room = WINDOW_BYTES - this.events.bufferedCost();
    const fixed = {
      consuming: sink !== undefined,
      exclusive: exclusive || undefined,
      priority,
      timeoutMs,
      timesJobs,
      retry,
      room,
    };
    this.id = randomToken();
    this.freed = 0;
    this.sequencer.restart(0);
    this.state = "in_step";
    this.inbox.register(this.id, this);
    const { id } = this;
    const subscribing = this.inbox.send<"subscribe">(() => ({
      op: "subscribe",
      ...this.address(),
      ...fixed,
      prefetch: Math.min(this.prefetch, LARGEST_PREFETCH),
      info: JSON.stringify(labels),
    }));
    const result = await subscribing.catch((error: unknown): Refusal => {
      // It met damage, which is being repaired. Whether the record was made shows when it is next compared.
      if (error instanceof OperationError) return { status: "out_of_step" };
      throw error;
    });
    this.accept(id, result);
    return result.status === "in_exclusive_use" ? result.status : undefined;
  }

  async settle(): Promise<void> {
    const { id } = this;
    let sent: Settled | undefined;
    try {
      const result = await this.inbox.send<"settle">(() => {
        // What was settled since a disruption waits for the resync.
        sent = this.state === "in_step" ? this.tracker.take() : { acks: [], others: [] };
        this.isSettling = sent.acks.length > 0;
        return this.settleRequest(sent);
      });
      if (!this.accept<"settle">(id, result)) return;
      sent = undefined;
      this.events.onSettled(result.readAhead);
      if (!result.acksAwaited && !this.readAhead) this.rest();
    } finally {
      this.isSettling = false;
      if (sent && this.state !== "absent" && this.state !== "over") {
        this.tracker.untake(sent);
        this.state = "stale";
      }
    }
  }

  /** Ignores every batch sent so far, and returns the number under which Redis is to send the next. */
  beginEpoch(): number {
    this.sequencer.restart(this.epoch + 1);
    // Set first, so that a disruption from here on starts the resync over.
    this.state = "in_step";
    return this.epoch;
  }

  reopenWindow(): void {
    this.freed = WINDOW_BYTES - this.events.bufferedCost();
    this.hasNews = true;
  }

  /** Undefined if it was refused, and should be asked again once in step. */
  async ask<Name extends Question>(op: Name, details?: Details<Name>): Promise<Accepted<Name> | undefined> {
    const { id } = this;
    const result = await this.inbox.send<Question>(() => ({ op, ...this.address(), ...details }) as never);
    return this.accept<Name>(id, result as Result<Name>) ? (result as Accepted<Name>) : undefined;
  }

  /** Ends the record, which returns what it holds. */
  async leave(): Promise<void> {
    for (let more = this.state === "in_step" || this.state === "stale"; more; ) {
      const result = await this.inbox.send<"close">(() => ({ op: "close", ...this.address() }));
      if (result.status === "no_queue") this.events.onQueueGone();
      more = result.more ?? false;
    }
    this.forget("over");
  }

  /** Drops all that this process knows of the record. If Redis still has it, the inbox's sweep ends it. */
  forget(next: "absent" | "over"): void {
    if (this.state === "over") return;
    this.inbox.unregister(this.id);
    this.sequencer.restart(this.sequencer.epoch + 1);
    this.tracker.clear();
    this.id = "";
    this.state = next;
  }

  private settleRequest(settled: Settled): ConsumerOperations["settle"]["request"] & { op: "settle" } {
    const { queue, id: subscription, freed, isolated } = this;
    const { acks, packAcks, ackCount } = encodeAcks(settled.acks);
    const { others } = settled;
    this.freed = 0;
    this.hasNews = false;
    // Fresh messages must not overtake those that the next call hands back.
    const hasCredit = !this.readAhead?.isHalted && !this.tracker.hasVerdicts;
    const prefetch = hasCredit ? Math.min(this.prefetch, LARGEST_PREFETCH) : 0;
    const readAhead = this.readAhead && (hasCredit ? this.readAhead.credit : 0);
    return {
      op: "settle",
      queue,
      subscription,
      acks,
      packAcks,
      ackCount,
      others,
      prefetch,
      readAhead,
      freed,
      isolated,
    };
  }

  private rest(): void {
    this.resting?.refresh();
    this.resting ??= setTimeout(() => {
      this.resting = undefined;
      this.events.onWork();
    }, REST_MS);
  }

  private address(): { queue: string; subscription: string } {
    return { queue: this.queue, subscription: this.id };
  }

  /** Acts on a result for the record `id`, and says whether the operation was carried out. */
  private accept<Name extends "subscribe" | "settle" | Question>(
    id: string,
    answer: Result<Name>,
  ): answer is Accepted<Name> {
    const result = answer as Result<"settle">;
    if (id !== this.id) return false;
    if (result.status === "ok") {
      this.sequencer.expect(result.sequence);
      this.hasNews ||= result.more ?? false;
      return true;
    }
    if (result.status === "no_queue") this.events.onQueueGone();
    else if (result.status === "out_of_step") this.state = "stale";
    else this.forget("absent");
    return false;
  }
}
