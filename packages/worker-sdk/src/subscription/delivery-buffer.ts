import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "@warrenmq/base";
import type { DeliveryBatch, QueuedMessage } from "@warrenmq/core";

const FETCH_AHEAD_BYTES = 16 * 1024 * 1024;
const FETCH_RETRY_MS = 200;

export interface BufferTarget {
  /** Returning false keeps the delivery here until `proceed`. */
  admit(delivery: QueuedMessage): boolean;
  /** Returns false to pause the buffer. */
  deliver(delivery: QueuedMessage): boolean;
  readBody(key: string, bytes: number): Promise<Buffer | undefined>;
  /** The delivery's body is gone, so it has been taken from this subscription. */
  onVanished(delivery: QueuedMessage): void;
  /** A batch has been passed on, and no longer takes up the window. */
  onConsumed(cost: number): void;
}

/** Passes deliveries on in order, as fast as they are taken, fetching large bodies on the way. */
export class DeliveryBuffer {
  private batches: (DeliveryBatch & { readonly arrivedAt: number })[] = [];
  /** The next delivery's place in the first batch. */
  private position = 0;
  private isPaused = false;
  private isProceeding = false;
  private fetching: Promise<void> | undefined;

  constructor(private readonly target: BufferTarget) {}

  get bufferedCost(): number {
    return this.batches.reduce((cost, { head }) => cost + head.cost, 0);
  }

  get isEmpty(): boolean {
    return this.batches.length === 0;
  }

  /** How long the next delivery has been here. */
  get waitedMs(): number {
    const [first] = this.batches;
    return first ? performance.now() - first.arrivedAt : 0;
  }

  push({ head, deliveries }: DeliveryBatch): void {
    this.batches.push({ head, deliveries, arrivedAt: performance.now() });
    this.proceed();
  }

  pause(): void {
    this.isPaused = true;
  }

  resume(): void {
    this.isPaused = false;
    this.proceed();
  }

  /** Resolves once the buffer is waiting for nothing but more batches or `resume`. */
  async fetched(): Promise<void> {
    while (this.fetching !== undefined) await this.fetching;
  }

  /** Takes out all that has not been passed on. */
  clear(): QueuedMessage[] {
    const { batches, position } = this;
    this.batches = [];
    this.position = 0;
    for (const { head } of batches) this.target.onConsumed(head.cost);
    return batches.flatMap(({ deliveries }) => deliveries).slice(position);
  }

  /** Passes on as much as is taken. */
  proceed(): void {
    if (this.isProceeding) return;
    this.isProceeding = true;
    try {
      for (let batch = this.batches[0]; batch && !this.fetching; batch = this.batches[0]) {
        const delivery = batch.deliveries[this.position];
        if (!delivery) {
          this.batches.shift();
          this.position = 0;
          this.target.onConsumed(batch.head.cost);
        } else if (this.isPaused) {
          return;
        } else if (delivery.isExternal && !delivery.externalBody) {
          this.fetching = this.fetchBodies();
        } else if (this.target.admit(delivery)) {
          this.position++;
          if (!this.target.deliver(delivery)) this.isPaused = true;
        } else {
          return;
        }
      }
    } finally {
      this.isProceeding = false;
    }
  }

  private async fetchBodies(): Promise<void> {
    const fetches: Promise<void>[] = [];
    let bytes = 0;
    for (const [index, { head, deliveries }] of this.batches.entries()) {
      for (const delivery of index === 0 ? deliveries.slice(this.position) : deliveries) {
        if (!delivery.isExternal || delivery.externalBody || bytes >= FETCH_AHEAD_BYTES) continue;
        bytes += delivery.bodySize;
        fetches.push(this.fetchBody(delivery, head.bodyPrefix + delivery.ref));
      }
    }
    try {
      await Promise.all(fetches);
    } catch (error) {
      if (hasCode(error, "closed")) this.clear();
      else await sleep(FETCH_RETRY_MS);
    }
    this.fetching = undefined;
    this.proceed();
  }

  private async fetchBody(delivery: QueuedMessage, key: string): Promise<void> {
    const body = await this.target.readBody(key, delivery.bodySize);
    if (!body) this.target.onVanished(delivery);
    delivery.externalBody = body ?? Buffer.alloc(0);
  }
}
