import type { Discovery } from "./discovery.js";
import { NO_KNOWN_REPLICAS } from "./known-replicas.js";
import { Primary, type PrimaryContext } from "./primary.js";
import { LinkError } from "./replies.js";
import { SLOT_COUNT, slotOf } from "./slots.js";
import { ticksIn } from "./ticks.js";
import { addressOf } from "./url.js";
import type { View } from "./views.js";

const DISCOVERY_PATIENCE_MS = 1000;
const MIN_REFRESH_GAP_MS = 50;
/** A primary that Sentinel has replaced goes on answering as if nothing had happened, so only asking shows it. */
const SENTINEL_POLL_TICKS = ticksIn(2000);

/** Which primary serves which slot. One node and Sentinel are the case of one primary for all slots. */
export class SlotMap {
  /** What the Sentinels know of the primary's replicas. */
  known = NO_KNOWN_REPLICAS;
  private byAddress = new Map<string, Primary>();
  private ranges: { first: number; last: number; primary: Primary }[] = [];
  private bySlot: (Primary | undefined)[] = [];
  private layout = "";
  private refreshing: Promise<void> | undefined;
  private refreshedAt = 0;
  private isRefreshDue = false;
  private ticks = 0;
  private isClosed = false;

  constructor(
    private readonly context: PrimaryContext,
    /** Undefined for one node, which has no successor. */
    private readonly discovery: Discovery | undefined,
    private readonly onChange: () => void,
  ) {}

  get primaries(): Primary[] {
    return [...this.byAddress.values()];
  }

  primaryOf(key: string): Primary | undefined {
    return this.context.kind === "cluster" ? this.bySlot[slotOf(key)] : this.ranges[0]?.primary;
  }

  requirePrimaryOf(key: string): Primary {
    const primary = this.primaryOf(key);
    if (!primary) throw new LinkError(`No node of the Redis Cluster serves slot ${slotOf(key)}`);
    return primary;
  }

  /** Picked at random, so that a slot which is being moved holds up one attempt only. */
  spareKeyOn(primary: Primary): string {
    while (this.byAddress.get(primary.address) === primary) {
      const key = `warren:spare:${Math.floor(Math.random() * 1_000_000)}`;
      if (this.primaryOf(key) === primary) return key;
    }
    throw new LinkError(`Redis at ${primary.address} is no longer a primary`);
  }

  slotsOf(primary: Primary): [first: number, last: number][] {
    return this.ranges.filter((range) => range.primary === primary).map(({ first, last }) => [first, last]);
  }

  /** Starts a refresh, now or on the next tick. */
  refresh(): void {
    if (this.refreshing || performance.now() - this.refreshedAt < MIN_REFRESH_GAP_MS) this.isRefreshDue = true;
    else void this.refreshed();
  }

  /** Never rejects: when nobody answers, the old map is the best there is. */
  refreshed(): Promise<void> {
    if (!this.discovery || this.isClosed) return Promise.resolve();
    this.isRefreshDue = false;
    const askedAt = performance.now();
    this.refreshing ??= this.discovery
      .ask(DISCOVERY_PATIENCE_MS)
      .then(
        (view) => this.adopt(view, askedAt),
        () => {},
      )
      .finally(() => {
        this.refreshing = undefined;
        this.refreshedAt = performance.now();
      });
    return this.refreshing;
  }

  adopt(view: View, askedAt: number = performance.now()): void {
    if (view.liveReplicas !== undefined) {
      const settledAt = view.isSettled ? askedAt : Math.min(this.known.settledAt, askedAt);
      this.known = { ...NO_KNOWN_REPLICAS, live: view.liveReplicas, settledAt };
    }
    const layout = JSON.stringify(view.ranges);
    if (this.isClosed || layout === this.layout || view.ranges.length === 0) return;
    this.layout = layout;
    const former = this.byAddress;
    this.byAddress = new Map();
    this.ranges = view.ranges.map(({ first, last, primary: endpoint }) => {
      const address = addressOf(endpoint);
      const primary = this.byAddress.getOrInsertComputed(
        address,
        () => former.get(address) ?? new Primary(endpoint, this.context),
      );
      return { first, last, primary };
    });
    if (this.context.kind === "cluster") {
      this.bySlot = new Array(SLOT_COUNT);
      for (const { first, last, primary } of this.ranges) this.bySlot.fill(primary, first, last + 1);
    }
    for (const [address, primary] of former) {
      if (!this.byAddress.has(address)) primary.close("is no longer a primary");
    }
    this.onChange();
  }

  tick(): void {
    this.discovery?.tick();
    for (const primary of this.byAddress.values()) primary.tick();
    const isPollDue = this.context.kind === "sentinel" && ++this.ticks % SENTINEL_POLL_TICKS === 0;
    if (isPollDue || this.isRefreshDue) this.refresh();
  }

  close(): void {
    this.isClosed = true;
    this.discovery?.close();
    for (const primary of this.byAddress.values()) primary.close("is no longer in use");
  }
}
