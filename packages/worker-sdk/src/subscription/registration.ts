import { randomToken } from "@warrenmq/base";
import type { ConsumerOperations, DeliveryBatch, Inbox, PendingCursor, Receiver, Refusal } from "@warrenmq/core";
import { AckTracker, encodeSettled, type Settled } from "./ack-tracker.js";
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
  onQueueGone(): void;
  /** The cost of the batches that have come and are not consumed yet. */
  bufferedCost(): number;
}

type Result<Name extends keyof ConsumerOperations> = ConsumerOperations[Name]["result"];
type Accepted<Name extends keyof ConsumerOperations> = Exclude<Result<Name>, Refusal>;

/**
 * Keeps a subscription's record in Redis in step with this process. Its owner makes one call at a time.
 *
 * - "absent": Redis has no record, as at first or after the session was lost. `join` makes one under a new id.
 * - "in_step": settlements are trusted.
 * - "stale": a batch or reply may have been lost, or undone by a failover. Deliveries are stopped, the tracker is
 *   reconciled with the group's pending list, and then they start again.
 */
export class Registration implements Receiver {
  readonly tracker = new AckTracker();
  state: "absent" | "in_step" | "stale" | "over" = "absent";
  prefetch: number;
  /** The ref of the delivery that is being handled alone. */
  isolated: string | undefined;
  /** Something other than a settlement is waiting to be sent. */
  hasNews = false;
  private id = "";
  private freed = 0;
  private resting: NodeJS.Timeout | undefined;
  private readonly sequencer: BatchSequencer;

  constructor(
    private readonly inbox: Inbox,
    private readonly queue: string,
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
    return !this.resting || unsentAcks >= MOST_RESTING_ACKS || (unsentAcks + heldCount) * 2 >= this.prefetch;
  }

  onBatch(batch: DeliveryBatch): void {
    // An ending counts whatever its place.
    if (batch.head.ended) this.events.onBatch(batch);
    else this.sequencer.accept(batch);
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
    const { sink, exclusive, priority = 0, timeoutMs, retry, labels = {} } = this.options;
    const room = WINDOW_BYTES - this.events.bufferedCost();
    const fixed = {
      consuming: sink !== undefined,
      exclusive: exclusive || undefined,
      priority,
      timeoutMs,
      retry,
      room,
    };
    this.id = randomToken();
    this.freed = 0;
    this.sequencer.restart(0);
    this.state = "in_step";
    this.inbox.register(this.id, this);
    const { id } = this;
    const result = await this.inbox.send<"subscribe">(() => ({
      op: "subscribe",
      ...this.address(),
      ...fixed,
      prefetch: Math.min(this.prefetch, LARGEST_PREFETCH),
      info: JSON.stringify(labels),
    }));
    this.accept(id, result);
    return result.status === "in_exclusive_use" ? result.status : undefined;
  }

  async settle(): Promise<void> {
    const { id } = this;
    let sent: Settled | undefined;
    try {
      const result = await this.inbox.send<"settle">(() => {
        const { freed, isolated } = this;
        // What was settled since a disruption waits for the reconciliation.
        sent = this.state === "in_step" ? this.tracker.take() : { acks: [], others: [] };
        this.freed = 0;
        this.hasNews = false;
        // Fresh messages must not overtake those that the next call hands back.
        const prefetch = this.tracker.hasVerdicts ? 0 : Math.min(this.prefetch, LARGEST_PREFETCH);
        return { op: "settle", ...this.address(), ...encodeSettled(sent), prefetch, freed, isolated };
      });
      if (!this.accept<"settle">(id, result)) return;
      sent = undefined;
      if (!result.acksAwaited) this.rest();
    } finally {
      if (sent && this.state !== "absent" && this.state !== "over") {
        this.tracker.untake(sent);
        this.state = "stale";
      }
    }
  }

  async resynchronise(): Promise<void> {
    const { id } = this;
    const epoch = this.sequencer.epoch + 1;
    this.sequencer.restart(epoch);
    // Set first, so that a disruption from here on starts this over.
    this.state = "in_step";
    if (!this.accept(id, await this.inbox.send<"reset">(() => ({ op: "reset", ...this.address(), epoch })))) return;
    const pending = new Set<string>();
    let cursor: PendingCursor | undefined;
    do {
      const page = await this.inbox.send<"pending">(() => ({ op: "pending", ...this.address(), cursor }));
      if (!this.accept<"pending">(id, page) || this.state !== "in_step") return;
      for (const ref of page.refs ?? []) pending.add(ref);
      cursor = page.cursor;
    } while (cursor);
    this.tracker.reconcile(pending);
    this.freed = WINDOW_BYTES - this.events.bufferedCost();
    this.hasNews = true;
  }

  /** Undefined if it was refused, and should be asked again once in step. */
  async ask<Name extends "pull" | "cancel">(op: Name): Promise<Accepted<Name> | undefined> {
    const { id } = this;
    const result = (await this.inbox.send<"pull" | "cancel">(() => ({ op, ...this.address() }))) as Result<Name>;
    return this.accept<Name>(id, result) ? result : undefined;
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
  private accept<Name extends "subscribe" | "settle" | "pull" | "reset" | "pending" | "cancel">(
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
