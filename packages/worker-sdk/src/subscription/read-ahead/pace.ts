/** How much of a consumer's work is read ahead. */
const WORK_MS = 20;
/** How long a delivery may wait to start, and a consumer may go without settling one and still count as quick. */
export const PATIENCE_MS = 50;
/** A few quick settlements prove little, and gain little. */
const SHORTEST_STREAK = 32;
const LOWEST_CEILING = 8;

/** Measures how quickly a consumer settles what it is given, and says how far it should read ahead. */
export class Pace {
  /** Settlements in a row, with no long gap between them. */
  private streak = 0;
  private lastSettledAt = 0;
  private busySince = 0;
  /** Recent time with a delivery in hand, and the settlements made in it. Time spent waiting for Redis is left out. */
  private busyMs = 0;
  private settled = 0;
  private ceiling = Number.POSITIVE_INFINITY;

  /** In messages. It grows with the streak, so by about double with each call. */
  get window(): number {
    if (this.streak < SHORTEST_STREAK) return 0;
    return Math.floor(Math.min(this.streak, this.ceiling, (WORK_MS * this.settled) / this.busyMs));
  }

  get hasStopped(): boolean {
    return performance.now() - this.lastSettledAt > PATIENCE_MS;
  }

  /** The consumer had nothing in hand, and now it has. */
  onBusy(): void {
    this.busySince = performance.now();
  }

  onSettled(): void {
    const now = performance.now();
    this.streak = now - this.lastSettledAt > PATIENCE_MS ? 1 : this.streak + 1;
    this.settled++;
    this.busyMs += now - this.busySince;
    this.busySince = now;
    this.lastSettledAt = now;
    if (this.busyMs > 2 * WORK_MS) {
      this.settled *= WORK_MS / this.busyMs;
      this.busyMs = WORK_MS;
    }
  }

  endStreak(): void {
    this.streak = 0;
  }

  /** Other work on the event loop can make a consumer slower than it measures, so a window that was late is halved. */
  onLate(window: number): void {
    this.ceiling = Math.max(LOWEST_CEILING, window / 2);
  }

  onPunctual(): void {
    this.ceiling++;
  }
}
