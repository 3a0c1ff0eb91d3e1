import type { Publication } from "./publication.js";

const SLOW_CALL_MS = 2;
const SHARE_OF_CALL = 1 / 2;

/**
 * Publishers that each await one confirm fall into two groups, which take turns and so each wait for two fsyncs. After
 * a slow call, a short wait for the publishers that it confirmed makes them one group again.
 */
export class Linger {
  private missing = 0;
  private end: (() => void) | undefined;

  /** Nothing to await if it would not pay. */
  after(confirmed: readonly Publication[], callMs: number): Promise<void> | undefined {
    if (callMs < SLOW_CALL_MS || new Set(confirmed.map(({ origin }) => origin)).size < confirmed.length)
      return undefined;
    this.missing = confirmed.length;
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.end = undefined;
        setImmediate(resolve);
      };
      const timer = setTimeout(end, callMs * SHARE_OF_CALL);
      this.end = end;
    });
  }

  onPublish(): void {
    if (--this.missing === 0) this.end?.();
  }
}
