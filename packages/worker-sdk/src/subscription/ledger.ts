import type { QueuedMessage, Settlement, Verdict } from "@warrenmq/core";

const ACKS_PER_CALL = 1000;
const OTHERS_PER_CALL = 200;

export interface Settlements {
  readonly acks: string[];
  readonly others: Settlement[];
}

/** What a subscription holds, and what it has settled that Redis does not know yet. */
export class Ledger {
  private readonly held = new Map<string, QueuedMessage>();
  private acks: string[] = [];
  private others: Settlement[] = [];

  get heldCount(): number {
    return this.held.size;
  }

  /** How many calls it takes to send every settlement. */
  get callsNeeded(): number {
    return Math.ceil(Math.max(this.acks.length / ACKS_PER_CALL, this.others.length / OTHERS_PER_CALL));
  }

  hold(deliveries: readonly QueuedMessage[]): void {
    for (const delivery of deliveries) this.held.set(delivery.ref, delivery);
  }

  holds(delivery: QueuedMessage): boolean {
    return this.held.get(delivery.ref) === delivery;
  }

  /** Without a verdict, acks. Says whether the delivery was still held. */
  settle(delivery: QueuedMessage, verdict?: Verdict): boolean {
    if (!this.disown(delivery)) return false;
    if (verdict) this.others.push({ ...verdict, ref: delivery.ref });
    else this.acks.push(delivery.ref);
    return true;
  }

  disown(delivery: QueuedMessage): boolean {
    return this.holds(delivery) && this.held.delete(delivery.ref);
  }

  take(): Settlements {
    return { acks: this.acks.splice(0, ACKS_PER_CALL), others: this.others.splice(0, OTHERS_PER_CALL) };
  }

  /** For settlements that may not have been applied. `reconcile` must come before they are taken again. */
  untake({ acks, others }: Settlements): void {
    this.acks = acks.concat(this.acks);
    this.others = others.concat(this.others);
  }

  /**
   * Adopts Redis's list of what this subscription holds. What is not on it is no longer ours to settle, and what we
   * never received, or settled before a failover undid that, goes back to the queue.
   */
  reconcile(pending: Set<string>): void {
    for (const ref of this.held.keys()) if (!pending.delete(ref)) this.held.delete(ref);
    this.acks = this.acks.filter((ref) => pending.delete(ref));
    this.others = this.others.filter(({ ref }) => pending.delete(ref));
    for (const ref of pending) this.others.push({ ref, verdict: "restore" });
  }

  clear(): void {
    this.reconcile(new Set());
  }
}
