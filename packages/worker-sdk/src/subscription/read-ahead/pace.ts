/** How much of a consumer's work is read ahead. */
const WORK_MS = 20;
/** How long a delivery may wait to start, and a consumer may go without settling one and still count as quick. */
export const PATIENCE_MS = 50;
/** A few quick settlements prove little, and gain little. */
const SHORTEST_STREAK = 32;
const LOWEST_CEILING = 8;

/** Measures how quickly a consumer settles what it is given, and says how far it should read ahead. */
export class Pace {
  /** Settlements in a row, with no long job or lull between them. */
  private streak = 0;
  private isBusy = false;
  /** When the consumer last settled a delivery, got one while it had none, or heard from Redis while it had none. */
  private since = 0;
  /** Recent time with a delivery in hand, and the settlements made in it. */
  private busyMs = 0;
  private settled = 0;
  private ceiling = Number.POSITIVE_INFINITY;

  /** A wait for Redis is no lull: the slower Redis is, the more there is to gain. */
  constructor(private readonly redis: { readonly isSettling: boolean }) {}

  /** In messages. It grows with the streak, so by about double with each call. */
  get window(): number {
    if (this.streak < SHORTEST_STREAK) return 0;
    return Math.floor(Math.min(this.streak, this.ceiling, (WORK_MS * this.settled) / this.busyMs));
  }

  /** Whether a job or a lull has lasted too long. */
  hasStopped(now: number = performance.now()): boolean {
    return now - this.since > PATIENCE_MS && (this.isBusy || !this.redis.isSettling);
  }

  /** The consumer had nothing in hand, and now it has. */
  onBusy(): void {
    this.mark();
    this.isBusy = true;
  }

  onSettled(isStillBusy: boolean): void {
    this.busyMs += this.mark();
    this.isBusy = isStillBusy;
    this.streak++;
    this.settled++;
    if (this.busyMs > 2 * WORK_MS) {
      this.settled *= WORK_MS / this.busyMs;
      this.busyMs = WORK_MS;
    }
  }

  onAnswer(): void {
    if (!this.isBusy) this.mark();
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

  /** Returns the time since the last mark. */
  private mark(): number {
    const now = performance.now();
    const elapsedMs = now - this.since;
    if (this.hasStopped(now)) this.streak = 0;
    this.since = now;
    return elapsedMs;
  }
}
