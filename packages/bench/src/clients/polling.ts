import { setTimeout as sleep } from "node:timers/promises";

/** Calls `take` again and again, with a pause when it found nothing. Returns what stops that. */
export function poll(take: () => Promise<boolean>): () => Promise<void> {
  let stopped = false;
  const polling = (async () => {
    while (!stopped) if (!(await take())) await sleep(1);
  })();
  return () => {
    stopped = true;
    return polling;
  };
}
