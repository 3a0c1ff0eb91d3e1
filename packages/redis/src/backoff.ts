const FIRST_DELAY_MS = 5;
const MAX_DELAY_MS = 200;

/** Pauses between retries, all of which end at once on close. */
export class Backoff {
  private readonly sleepers = new Map<NodeJS.Timeout, () => void>();
  private isClosed = false;

  after(failures: number): Promise<void> {
    const ceilingMs = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), MAX_DELAY_MS);
    return this.sleep(ceilingMs * (0.5 + Math.random() / 2));
  }

  sleep(milliseconds: number): Promise<void> {
    if (this.isClosed) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.sleepers.delete(timer);
        resolve();
      }, milliseconds);
      this.sleepers.set(timer, resolve);
    });
  }

  close(): void {
    this.isClosed = true;
    for (const [timer, wake] of this.sleepers) {
      clearTimeout(timer);
      wake();
    }
    this.sleepers.clear();
  }
}
