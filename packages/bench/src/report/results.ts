import { availableParallelism, cpus, totalmem } from "node:os";
import type { Group } from "../catalog.js";
import type { Summary } from "../measure.js";
import type { Figure } from "../probes/probe.js";
import type { Scenario } from "../scenarios/scenario.js";
import type { SubjectName } from "../subjects.js";

export type Summaries = Partial<Record<SubjectName, Summary>>;

export interface ScenarioResult extends Omit<Scenario, "subjects"> {
  readonly group: Group;
  readonly subjects: Summaries;
  readonly onBaseline: Summaries;
}

/** What was asked for. */
export interface Settings {
  readonly command: string;
  readonly only: readonly string[];
  readonly subjects: readonly SubjectName[];
  readonly seconds: number;
  readonly repeats: number;
  readonly scale: number;
  readonly seed: string;
}

/** All that a run found. This is the JSON output, and the tables and the chart are drawn from it alone. */
export interface Results {
  readonly settings: Settings;
  readonly machine: string;
  readonly versions: string[];
  readonly scenarios: ScenarioResult[];
  readonly probes: { readonly name: string; readonly figures: Figure[] }[];
  readonly missing: string[];
  /** Each starts with the name of a scenario or probe, and a colon. */
  failures: string[];
}

export function newResults({ command, only, subjects, seconds, repeats, scale, seed }: Settings): Results {
  const memoryGib = Math.round(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 30);
  return {
    settings: { command, only, subjects, seconds, repeats, scale, seed },
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memoryGib} GiB, Node ${process.versions.node}`,
    versions: [],
    scenarios: [],
    probes: [],
    missing: [],
    failures: [],
  };
}

export const isFinished = ({ scenarios, probes, failures }: Results, name: string): boolean =>
  [...scenarios, ...probes].some((each) => each.name === name) &&
  !failures.some((line) => line.startsWith(`${name}: `));

export const measured = ({ subjects }: ScenarioResult): [SubjectName, Summary][] =>
  Object.entries(subjects) as [SubjectName, Summary][];
