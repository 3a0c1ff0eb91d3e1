/** How often waiting deliveries are looked at, and so also the longest that an ack waits for a call. */
const TICK_MS = 25;

const listeners = new Set<() => void>();
let timer: NodeJS.Timeout | undefined;

/** One timer serves the process, so that its consumers' acks share a call and an fsync. Returns what stops the ticks. */
export function onEachTick(listener: () => void): () => void {
  listeners.add(listener);
  timer ??= setInterval(() => {
    for (const each of listeners) each();
  }, TICK_MS).unref();
  return () => {
    listeners.delete(listener);
    if (listeners.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  };
}
