interface Stretch {
  readonly values: readonly number[];
  readonly fromMs: number;
  untilMs: number;
}

/** Readings of several figures over time. Equal readings in a row share one entry, so an idle queue costs one. */
export class Series {
  readonly #stretches: Stretch[] = [];

  constructor(private readonly keepMs: number) {}

  /** The time of the earliest reading that is kept. */
  get startMs(): number {
    return this.#stretches[0]?.fromMs ?? Number.POSITIVE_INFINITY;
  }

  record(timeMs: number, values: readonly number[]): void {
    const last = this.#stretches.at(-1);
    if (last?.values.every((value, index) => value === values[index])) last.untilMs = timeMs;
    else this.#stretches.push({ values, fromMs: timeMs, untilMs: timeMs });
    while ((this.#stretches[1]?.fromMs ?? timeMs) < timeMs - this.keepMs) this.#stretches.shift();
  }

  /** One figure at a past time: on the line between the readings around it, the last of which is `now`. */
  valueAt(figure: number, timeMs: number, now: { timeMs: number; value: number }): number {
    const index = this.#stretches.findLastIndex((stretch) => stretch.fromMs <= timeMs);
    const [before, after] = [this.#stretches[index], this.#stretches[index + 1]];
    if (!before) return after?.values[figure] ?? now.value;
    const value = before.values[figure] ?? 0;
    if (timeMs <= before.untilMs) return value;
    const next = after ? { timeMs: after.fromMs, value: after.values[figure] ?? 0 } : now;
    return value + ((next.value - value) * (timeMs - before.untilMs)) / (next.timeMs - before.untilMs);
  }
}
