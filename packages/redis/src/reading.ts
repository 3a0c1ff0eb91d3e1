/** A fact about a node that goes out of date. At most one request for it is in flight. */
export class Reading {
  private askedAt = Number.NEGATIVE_INFINITY;
  private request: Promise<void> | undefined;

  constructor(
    private readonly maxAgeMs: number,
    private readonly read: () => Promise<void>,
  ) {}

  /** Past half its age, a reading is renewed in the background, so that steady use never waits for it. */
  isFresh(): boolean {
    const ageMs = performance.now() - this.askedAt;
    if (ageMs > this.maxAgeMs / 2) this.renewInBackground();
    return ageMs <= this.maxAgeMs;
  }

  renew(): Promise<void> {
    this.request ??= this.ask();
    return this.request;
  }

  /** A failure leaves the reading to grow old, and whoever then needs it meets the failure. */
  renewInBackground(): void {
    if (!this.request) this.renew().catch(() => {});
  }

  expire(): void {
    this.askedAt = Number.NEGATIVE_INFINITY;
  }

  private async ask(): Promise<void> {
    const askedAt = performance.now();
    try {
      await this.read();
      this.askedAt = askedAt;
    } finally {
      this.request = undefined;
    }
  }
}
