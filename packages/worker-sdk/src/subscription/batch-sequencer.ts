import type { DeliveryBatch } from "@warrenmq/core";

/** Batches come both in replies and over pub/sub, so one may be a little late. One this late is lost. */
const PATIENCE_MS = 1000;

/** Puts a subscription's batches in order, and notices when one is missing. */
export class BatchSequencer {
  epoch = 0;
  private received = 0;
  private expected = 0;
  private readonly early = new Map<number, DeliveryBatch>();
  private waiters: (() => void)[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly onBatch: (batch: DeliveryBatch) => void,
    private readonly onLoss: () => void,
  ) {}

  accept(batch: DeliveryBatch): void {
    const { epoch, sequence } = batch.head;
    if (epoch !== this.epoch || sequence <= this.received) return;
    if (sequence > this.received + 1) {
      this.early.set(sequence, batch);
    } else {
      clearTimeout(this.timer);
      this.timer = undefined;
      for (let next: DeliveryBatch | undefined = batch; next; next = this.early.get(this.received + 1)) {
        this.early.delete(++this.received);
        this.onBatch(next);
      }
    }
    this.expect(sequence);
  }

  /** Redis has sent batches up to `sequence`. */
  expect(sequence: number): void {
    this.expected = Math.max(this.expected, sequence);
    if (this.received >= this.expected) {
      this.wake();
      return;
    }
    this.timer ??= setTimeout(() => {
      // After a stall, timers run before the sockets are read.
      const { received, epoch } = this;
      setImmediate(() => this.received === received && this.epoch === epoch && this.giveUp());
    }, PATIENCE_MS).unref();
  }

  /** Resolves once every expected batch has come, or has been given up on. */
  async caughtUp(): Promise<void> {
    if (this.received < this.expected) await new Promise<void>((resolve) => this.waiters.push(resolve));
  }

  /** Ignores every batch sent so far. */
  restart(epoch: number): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.epoch = epoch;
    this.received = 0;
    this.expected = 0;
    this.early.clear();
    this.wake();
  }

  private giveUp(): void {
    this.restart(this.epoch + 1);
    this.onLoss();
  }

  private wake(): void {
    if (this.waiters.length > 0) for (const resolve of this.waiters.splice(0)) resolve();
  }
}
