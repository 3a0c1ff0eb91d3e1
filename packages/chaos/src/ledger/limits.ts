// Consumers see a delivery some time after the queue made it, so these checks use only what is certain however late that is.
import { type Breach, CLOCK_SLACK_MS } from "./evidence.js";
import { type Entry, isDelivery } from "./journal.js";

/** What an idle queue may save up. */
const BURST_MS = 20;
const LONGEST_RUN = 256;

interface HandlerRun {
  readonly entry: Entry;
  readonly endAt: number;
}

/**
 * Messages that were all published after one moment and all seen before another were delivered between the two.
 * `arrivals` are in the order of being seen.
 */
export function* rateBreaches(
  arrivals: readonly { entry: Entry; sentAt: number }[],
  perSecond: number,
): Generator<Breach> {
  for (const [last, { entry }] of arrivals.entries()) {
    let from = Number.POSITIVE_INFINITY;
    for (let count = 1; count <= Math.min(last + 1, LONGEST_RUN); count++) {
      from = Math.min(from, arrivals[last + 1 - count]?.sentAt ?? from);
      if (count <= 1 + ((entry.at - from + BURST_MS + CLOCK_SLACK_MS) * perSecond) / 1000) continue;
      yield { entry, from, detail: `${count} deliveries in ${Math.round(entry.at - from)} ms` };
      break;
    }
  }
}

/** From one consumer's entries. */
export function* handlerRuns(entries: Iterable<Entry>): Generator<HandlerRun> {
  const begun = new Map<string, Entry>();
  for (const latest of entries) {
    const id = `${latest.publisher}/${latest.sequence}`;
    if (latest.event === "began") begun.set(id, latest);
    const entry = begun.get(id);
    if (entry && isDelivery(latest)) yield { entry, endAt: latest.at };
  }
}

/** A message is unsettled for at least as long as its handler runs. */
export function* concurrencyBreaches(runs: readonly HandlerRun[], most: number): Generator<Breach> {
  let running: typeof runs = [];
  for (const run of runs.toSorted((a, b) => a.entry.at - b.entry.at)) {
    running = [...running.filter(({ endAt }) => endAt > run.entry.at), run];
    if (running.length <= most) continue;
    yield { entry: run.entry, from: (running[0] ?? run).entry.at, detail: `${running.length} handlers at once` };
  }
}
