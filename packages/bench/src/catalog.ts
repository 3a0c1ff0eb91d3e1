// All that can be measured, in the order of a full run.
import { BACKLOG_PROBE } from "./probes/backlog.js";
import { CALL_COST_PROBE } from "./probes/call-cost.js";
import { DELAYS_PROBE } from "./probes/delays.js";
import { FAIRNESS_PROBE } from "./probes/fairness.js";
import { GROWTH_PROBES } from "./probes/growth.js";
import { HTTP_STALL_PROBE } from "./probes/http-stall.js";
import { OPERATIONS_PROBE } from "./probes/operations.js";
import type { Probe } from "./probes/probe.js";
import { SCHEDULES_PROBE } from "./probes/schedules.js";
import { CORE } from "./scenarios/core.js";
import { featureScenarios } from "./scenarios/features.js";
import { PATTERNS } from "./scenarios/patterns.js";
import { randomScenarios } from "./scenarios/random.js";
import type { Scenario } from "./scenarios/scenario.js";
import { SWEEPS } from "./scenarios/sweeps.js";

const PROBES = [
  CALL_COST_PROBE,
  HTTP_STALL_PROBE,
  SCHEDULES_PROBE,
  OPERATIONS_PROBE,
  DELAYS_PROBE,
  FAIRNESS_PROBE,
  ...GROWTH_PROBES,
  BACKLOG_PROBE,
];

export type Group = "core" | "sweeps" | "random" | "patterns" | "features" | "probes";
export type Entry = (Scenario | Probe) & { readonly group: Group };

export function catalogOf({ seed, scale }: { seed: string; scale: number }): Entry[] {
  const groups: Record<Group, readonly (Scenario | Probe)[]> = {
    core: CORE,
    sweeps: SWEEPS,
    random: randomScenarios(seed),
    patterns: PATTERNS,
    features: featureScenarios(scale),
    probes: PROBES,
  };
  return Object.entries(groups).flatMap(([group, entries]) =>
    entries.map((each) => ({ ...each, group: group as Group })),
  );
}

/** Whether `choice` is the entry's name, its group, or the start of its name followed by `*`. */
export const chooses = (choice: string, { name, group }: Entry): boolean =>
  choice === name || choice === group || (choice.endsWith("*") && name.startsWith(choice.slice(0, -1)));
