import type { Subscription } from "@warrenmq/worker-sdk/subscription";

/** A consumer, as the limit sees it. */
export interface Claimant {
  readonly subscription: Subscription;
  /** It uses no credit, but waits like the others while there is none. */
  readonly noAck: boolean;
  readonly unacked: number;
  /** Its own limit. */
  prefetch: number;
  /** It is handing back whatever still arrives, so that none of it overtakes what it has handed back. */
  isStandingBack: boolean;
}

/**
 * The channel-wide prefetch limit. Redis knows only limits per consumer, and nobody knows which queue will have the
 * next message, so every consumer is offered all the free credit. What then arrives beyond the limit goes back to its
 * place unflagged, and that consumer has the next credit to itself, so that a busy queue cannot starve another.
 */
export class SharedCredit {
  limit: number = Number.POSITIVE_INFINITY;
  readonly claimants = new Set<Claimant>();
  private taken: number = 0;
  private readonly passedOver = new Set<Claimant>();
  private favoured: Claimant | undefined;
  private isScheduled: boolean = false;

  get free(): number {
    return this.limit - this.taken;
  }

  setLimit(limit: number): void {
    this.limit = limit;
    this.share();
  }

  add(claimant: Claimant): void {
    this.claimants.add(claimant);
    this.shareSoon();
  }

  /** Its unacked deliveries go on counting until they are settled. */
  remove(claimant: Claimant): void {
    this.claimants.delete(claimant);
    this.passedOver.delete(claimant);
  }

  /** False if the delivery must be handed back. */
  take(claimant: Claimant): boolean {
    if (claimant.isStandingBack) return false;
    if (this.taken >= this.limit) {
      void this.standBack(claimant);
      return false;
    }
    if (claimant.noAck) return true;
    this.taken++;
    this.shareSoon();
    return true;
  }

  giveBack(): void {
    this.taken--;
    this.shareSoon();
  }

  private shareSoon(): void {
    if (this.isScheduled || this.limit === Number.POSITIVE_INFINITY) return;
    this.isScheduled = true;
    queueMicrotask(() => this.share());
  }

  private share(): void {
    this.isScheduled = false;
    const { free } = this;
    const [next] = free > 0 && !this.favoured ? this.passedOver : [];
    this.favoured ??= next;
    for (const claimant of this.claimants) {
      const offered = (this.favoured ?? claimant) === claimant ? free : Math.min(free, 0);
      const extra = claimant.noAck && offered > 0 ? Number.POSITIVE_INFINITY : offered;
      const allowed = claimant.isStandingBack ? 0 : Math.max(0, claimant.unacked + extra);
      claimant.subscription.setPrefetch(Math.min(allowed, claimant.prefetch));
    }
    if (next) void this.awaitTurn(next);
  }

  private async awaitTurn(claimant: Claimant): Promise<void> {
    this.passedOver.delete(claimant);
    await settleDown(claimant);
    this.favoured = undefined;
    this.share();
  }

  private async standBack(claimant: Claimant): Promise<void> {
    claimant.isStandingBack = true;
    claimant.subscription.setPrefetch(0);
    // First for all that was on its way to arrive, then for Redis to have it back.
    await settleDown(claimant);
    await settleDown(claimant);
    claimant.isStandingBack = false;
    if (this.claimants.has(claimant)) this.passedOver.add(claimant);
    this.share();
  }
}

/** A subscription reports and recovers from its own failures; here only the wait matters. */
function settleDown({ subscription }: Claimant): Promise<void> {
  return subscription.flush().catch(() => {});
}
