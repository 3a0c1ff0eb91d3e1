import type { Summary } from "../measure.js";
import type { Figure } from "../probes/probe.js";
import type { Scenario } from "../scenarios.js";
import { isWarren, SUBJECTS, type SubjectName } from "../subjects.js";

export type Summaries = Partial<Record<SubjectName, Summary>>;

export interface ScenarioResult extends Omit<Scenario, "subjects"> {
  readonly subjects: Summaries;
  readonly onBaseline: Summaries;
}

/** All that a run found. This is the JSON output, and the tables and the chart are drawn from it alone. */
export interface Results {
  readonly command: string;
  readonly machine: string;
  readonly seconds: number;
  readonly repeats: number;
  readonly versions: string[];
  readonly scenarios: ScenarioResult[];
  readonly figures: Figure[];
  readonly missing: string[];
  readonly failures: string[];
}

export const measured = ({ subjects }: ScenarioResult): [SubjectName, Summary][] =>
  Object.entries(subjects) as [SubjectName, Summary][];

export interface Comparison {
  readonly against: string;
  /** Above 1, Warren is the faster. */
  readonly ratio: number;
}

/** How many times faster `ours` is: by its 99th percentile where the rate was fixed. */
const speedUp = (ours: Summary, theirs: Summary): number =>
  ours.p99Ms && theirs.p99Ms ? theirs.p99Ms / ours.p99Ms : ours.perSecond / theirs.perSecond;

/** Compares a Warren subject with RabbitMQ's faster queue type, if that was measured. */
export function againstRabbitmq(scenario: ScenarioResult, name: SubjectName): Comparison | undefined {
  const ours = scenario.subjects[name];
  if (!ours || !isWarren(name)) return undefined;
  return measured(scenario)
    .filter(([peer]) => SUBJECTS[peer].broker === "rabbitmq")
    .map(([peer, theirs]) => ({ against: peer, ratio: speedUp(ours, theirs) }))
    .sort((a, b) => a.ratio - b.ratio)[0];
}

/** Compares a Warren subject with each peer product, and with itself on the baseline. */
export function comparisons(scenario: ScenarioResult, name: SubjectName): Comparison[] {
  const ours = scenario.subjects[name];
  if (!ours || !isWarren(name)) return [];
  const baseline = scenario.onBaseline[name];
  const others = measured(scenario).filter(([peer]) => !isWarren(peer) && SUBJECTS[peer].broker !== "rabbitmq");
  return [
    againstRabbitmq(scenario, name) ?? [],
    others.map(([peer, theirs]) => ({ against: SUBJECTS[peer].title, ratio: speedUp(ours, theirs) })),
    baseline ? { against: String(scenario.baseline?.title), ratio: speedUp(ours, baseline) } : [],
  ].flat();
}

/** Three significant digits are all that a benchmark has. */
export const round = (value: number, digits = 3): string =>
  value.toLocaleString("en", { maximumSignificantDigits: digits });
