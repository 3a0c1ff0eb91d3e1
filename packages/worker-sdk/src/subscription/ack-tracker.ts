import type { QueuedMessage, Settlement, Verdict } from "@warrenmq/core";

const ACKS_PER_CALL = 1000;
const OTHERS_PER_CALL = 200;

export interface Settled {
  readonly acks: QueuedMessage[];
  readonly others: Settlement[];
}

/** The deliveries that came together. Keeping the books by these costs far less than a map entry for each. */
interface HeldBatch {
  readonly deliveries: readonly QueuedMessage[];
  unsettled: number;
}

/** What a subscription holds, and what it has settled that Redis does not know yet. */
export class AckTracker {
  heldCount = 0;
  private readonly held = new Set<HeldBatch>();
  private acks: QueuedMessage[] = [];
  private others: Settlement[] = [];

  /** How many calls it takes to send every settlement. */
  get callsNeeded(): number {
    return Math.ceil(Math.max(this.acks.length / ACKS_PER_CALL, this.others.length / OTHERS_PER_CALL));
  }

  get unsentAcks(): number {
    return this.acks.length;
  }

  /** Whether settlements other than acks are waiting to be taken. */
  get hasVerdicts(): boolean {
    return this.others.length > 0;
  }

  hold(deliveries: readonly QueuedMessage[]): void {
    if (deliveries.length === 0) return;
    const batch: HeldBatch = { deliveries, unsettled: deliveries.length };
    for (const delivery of deliveries) delivery.heldIn = batch;
    this.held.add(batch);
    this.heldCount += deliveries.length;
  }

  holds(delivery: QueuedMessage): boolean {
    return delivery.heldIn !== undefined;
  }

  /** Without a verdict, acks. Says whether the delivery was still held. */
  settle(delivery: QueuedMessage, verdict?: Verdict): boolean {
    if (!this.disown(delivery)) return false;
    if (verdict) this.others.push({ ...verdict, ref: delivery.ref });
    else this.acks.push(delivery);
    return true;
  }

  disown(delivery: QueuedMessage): boolean {
    const batch = delivery.heldIn as HeldBatch | undefined;
    if (!batch) return false;
    delivery.heldIn = undefined;
    this.heldCount--;
    if (--batch.unsettled === 0) this.held.delete(batch);
    return true;
  }

  take(): Settled {
    return { acks: this.acks.splice(0, ACKS_PER_CALL), others: this.others.splice(0, OTHERS_PER_CALL) };
  }

  /** For settlements that may not have been applied. `reconcile` must come before they are taken again. */
  untake({ acks, others }: Settled): void {
    this.acks = acks.concat(this.acks);
    this.others = others.concat(this.others);
  }

  /**
   * Adopts Redis's list of what this subscription holds. What is not on it is no longer ours to settle, and what we
   * never received, or settled before a failover undid that, goes back to the queue.
   */
  reconcile(pending: Set<string>, verdict: "restore" | "release" = "restore"): void {
    // After a failover one message may be here twice, and the later delivery is the one that counts.
    for (const { deliveries } of [...this.held].reverse()) {
      for (const delivery of deliveries) if (delivery.heldIn && !pending.delete(delivery.ref)) this.disown(delivery);
    }
    this.acks = this.acks.filter(({ ref }) => pending.delete(ref));
    this.others = this.others.filter(({ ref }) => pending.delete(ref));
    for (const ref of pending) this.others.push({ ref, verdict });
  }

  clear(): void {
    this.reconcile(new Set());
  }
}
