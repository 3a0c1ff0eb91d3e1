import type { Group } from "../catalog.js";
import type { Figure } from "../probes/probe.js";
import { measured, type Results, type ScenarioResult } from "./results.js";
import { worstFirst } from "./standings.js";
import { costsTable, figuresTable, latencyTable, ratesTable, standingsTable } from "./tables.js";

const LARGE_BODY_BYTES = 64_000;
const WORST_IN_DOCS = 20;

function longestScript({ scenarios }: Results): Figure[] {
  return scenarios
    .filter(({ workload }) => workload.bodyBytes < LARGE_BODY_BYTES)
    .flatMap((scenario) => measured(scenario).map(([, { longestScriptMs = 0 }]) => ({ scenario, longestScriptMs })))
    .filter(({ longestScriptMs }) => longestScriptMs > 0)
    .sort((a, b) => b.longestScriptMs - a.longestScriptMs)
    .slice(0, 1)
    .map(({ scenario, longestScriptMs }) => ({
      label: `Longest Redis command, by the clock, large bodies aside (in \`${scenario.name}\`)`,
      value: longestScriptMs,
      unit: "ms",
    }));
}

function notesOn({ settings, machine, versions, missing, failures }: Results, loadBound: boolean): string {
  const { command, seed, repeats, seconds } = settings;
  return [
    `\`${command}\` on ${machine}. The random points are those of \`--seed ${seed}\`.`,
    ...(versions.length > 0 ? [`${versions.join("; ")}.`] : []),
    `Medians of ${repeats} alternating runs, of about ${seconds} s in the core scenarios and ${seconds / 2} s in most others.`,
    "Rates are per second. CPU and Lua calls are per operation, and Warren's CPU includes Redis.",
    ...(loadBound ? ["† A client process used a whole core, so the broker may be able to do more."] : []),
    ...missing.map((line) => `Missing: ${line}.`),
    ...failures.map((line) => `Failed: ${line}`),
  ]
    .map((note) => `- ${note}`)
    .join("\n");
}

/** The report's parts by name, in order. With `brief`, the two that repeat every scenario are cut down. */
function partsOf(results: Results, brief: boolean): Record<string, string> {
  const { scenarios, probes } = results;
  const isPaced = ({ workload }: ScenarioResult): boolean => workload.perSecond !== undefined;
  const inGroup = (name: Group): ScenarioResult[] => scenarios.filter((each) => each.group === name && !isPaced(each));
  const figures = [...probes.flatMap((probe) => probe.figures), ...longestScript(results)];
  const tables = {
    worst: standingsTable(worstFirst(scenarios).slice(0, brief ? WORST_IN_DOCS : undefined)),
    core: ratesTable(inGroup("core")),
    sweeps: ratesTable(inGroup("sweeps")),
    random: ratesTable(inGroup("random")),
    patterns: ratesTable(inGroup("patterns")),
    features: ratesTable(inGroup("features")),
    latency: latencyTable(scenarios.filter(isPaced)),
    costs: costsTable(brief ? inGroup("core") : scenarios),
    probes: figuresTable(
      "Probe",
      figures.filter(({ small }) => small === undefined),
    ),
    operations: figuresTable(
      "Operation",
      figures.filter(({ small }) => small !== undefined),
    ),
  };
  return { ...tables, notes: notesOn(results, Object.values(tables).join().includes("†")) };
}

export const toMarkdown = (results: Results): string =>
  `${Object.values(partsOf(results, false)).filter(Boolean).join("\n\n")}\n`;

/** Replaces what stands between `<!-- bench:PART -->` and `<!-- /bench -->`, so that no earlier run's figure stays. */
export function fillPage(page: string, results: Results): string {
  const parts = partsOf(results, true);
  return page.replace(/(<!-- bench:(\w+) -->).*?(<!-- \/bench -->)/gs, (_, open, name, close) => {
    if (parts[name] === undefined) throw new Error(`the report has no part called '${name}'`);
    return [open, parts[name] || "Not measured in this run.", close].join("\n\n");
  });
}
