import { forEachInTurns } from "@warrenmq/base";
import { type Figures, HISTORY_MS, type Track } from "./figures.js";
import { Series } from "./series.js";

/** The past of many running totals, by name. */
export class Tracks {
  readonly #series = new Map<string, { series: Series; seenAtMs: number }>();
  #sampledAtMs: number | undefined;

  /** What was not there at the last sample started from nothing after it. */
  of(name: string, current: Figures): Track {
    const known = this.#series.get(name)?.series;
    if (known) return { series: known, current };
    const series = new Series(HISTORY_MS);
    if (this.#sampledAtMs !== undefined)
      series.record(
        this.#sampledAtMs,
        current.map(() => 0),
      );
    return { series, current };
  }

  /** What is missing is kept for a while, since its process may only have been too busy to answer. */
  async record(readings: Iterable<readonly [name: string, current: Figures]>, timeMs: number): Promise<void> {
    await forEachInTurns(readings, ([name, current]) => {
      const { series } = this.of(name, current);
      series.record(timeMs, current);
      this.#series.set(name, { series, seenAtMs: timeMs });
    });
    this.#sampledAtMs = timeMs;
    for (const [name, { seenAtMs }] of this.#series) if (seenAtMs < timeMs - HISTORY_MS) this.#series.delete(name);
  }
}
