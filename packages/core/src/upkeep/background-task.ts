const RETRY_MS = 1000;

/** Background work that runs when asked, never twice at once, and is tried again if it fails. */
export class BackgroundTask {
  private timer: NodeJS.Timeout | undefined;
  /** When the next run is wanted, on the `performance.now` clock. */
  private wantedAt = Number.POSITIVE_INFINITY;
  private isRunning = false;
  private readonly stopping = new AbortController();

  constructor(
    private readonly work: (signal: AbortSignal) => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Asks for a run that starts within `delayMs`, or else right after the one under way. */
  runIn(delayMs: number): void {
    const time = performance.now() + delayMs;
    if (time >= this.wantedAt) return;
    this.wantedAt = time;
    this.arm();
  }

  stop(): void {
    this.stopping.abort();
    clearTimeout(this.timer);
  }

  private arm(): void {
    clearTimeout(this.timer);
    if (this.isRunning || this.stopping.signal.aborted || this.wantedAt === Number.POSITIVE_INFINITY) return;
    const delayMs = this.wantedAt - performance.now();
    if (delayMs <= 0) void this.run();
    else this.timer = setTimeout(() => void this.run(), Math.ceil(delayMs)).unref();
  }

  private async run(): Promise<void> {
    this.isRunning = true;
    this.wantedAt = Number.POSITIVE_INFINITY;
    try {
      await this.work(this.stopping.signal);
    } catch (error) {
      if (!this.stopping.signal.aborted) this.onError(error);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS).unref());
      this.wantedAt = 0;
    }
    this.isRunning = false;
    this.arm();
  }
}
