/** Returns what collects items, and hands those of one turn of the event loop to `flush`, at most `size` at a time. */
export function gathering<T>(size: number, flush: (items: T[]) => void): (item: T) => void {
  const gathered: T[] = [];
  const flushAll = (): void => {
    while (gathered.length > 0) flush(gathered.splice(0, size));
  };
  return (item) => {
    if (gathered.push(item) === 1) setImmediate(flushAll);
  };
}

/** Tells each of `waiting` how `outcome` ended. */
export function confirmAll(outcome: Promise<unknown>, waiting: readonly ((error?: unknown) => void)[]): void {
  const answer = (error?: unknown): void => {
    for (const confirmed of waiting) confirmed(error);
  };
  outcome.then(() => answer(), answer);
}
