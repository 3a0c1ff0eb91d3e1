import { type Metric, Registry } from "@prometheus-io/client";
import { takeTurns } from "@warrenmq/base";

export interface Point {
  readonly value: number;
  readonly labels?: Readonly<Record<string, string>>;
  /** For the parts of a histogram. */
  readonly metricName?: string;
}

/** One metric as it stands now. Every figure is read afresh, so nothing carries over from the last scrape. */
export interface Reading {
  readonly name: string;
  readonly help: string;
  readonly type: "gauge" | "counter" | "histogram";
  readonly values: readonly Point[];
}

export function reading(name: string, help: string, values: number | readonly Point[]): Reading {
  const type = name.endsWith("_total") ? "counter" : "gauge";
  return { name, help, type, values: typeof values === "number" ? [{ value: values }] : values };
}

export const sum = <Item>(items: readonly Item[], read: (item: Item) => number): number =>
  items.reduce((total, item) => total + read(item), 0);

const POINTS_PER_TURN = 2000;
const HEADING = /^(#.*\n)+/;

/** In pieces, since a metric can have a line for every queue. */
export async function* render(readings: Iterable<Reading>): AsyncGenerator<string> {
  for (const one of readings) {
    for (let first = 0; first === 0 || first < one.values.length; first += POINTS_PER_TURN) {
      const piece = { ...one, values: one.values.slice(first, first + POINTS_PER_TURN) };
      const registry = new Registry();
      registry.registerMetric({ name: one.name, get: async () => piece } as unknown as Metric);
      const text = await registry.metrics();
      yield first === 0 ? text : text.replace(HEADING, "");
      await takeTurns();
    }
  }
}
