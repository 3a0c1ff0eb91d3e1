import { markdownTable } from "markdown-table";
import type { Figure } from "../probes/probe.js";
import { SUBJECTS } from "../subjects.js";
import { comparisons, measured, type Results, round, type ScenarioResult } from "./results.js";

const LARGE_BODY_BYTES = 2 ** 16;
/** Above this share of a core, a load process was probably what held the rate down. */
const LOAD_BOUND = 0.9;

const cell = (value: number | undefined, divisor = 1): string => (value === undefined ? "" : round(value / divisor));

function rowsOf(scenario: ScenarioResult): string[][] {
  const paced = scenario.workload.perSecond !== undefined;
  return measured(scenario).map(([name, summary], index) => [
    index === 0 ? scenario.title : "",
    SUBJECTS[name].title,
    `${Number(summary.loadBusy) > LOAD_BOUND ? "† " : ""}${round(summary.perSecond)}`,
    ...(paced ? [cell(summary.p50Ms), cell(summary.p99Ms)] : []),
    comparisons(scenario, name)
      .map(({ ratio, against }) => `${round(ratio, ratio < 1 ? 2 : 3)}× ${against}`)
      .join(", "),
    cell(summary.brokerCpuUs),
    cell(summary.loadCpuUs),
    cell(summary.peakBytes, 1e6),
  ]);
}

function table(results: Results, paced: boolean): string {
  const scenarios = results.scenarios.filter(({ workload }) => (workload.perSecond !== undefined) === paced);
  const rows = scenarios.flatMap(rowsOf);
  if (rows.length === 0) return "";
  const speed = paced ? ["p50 ms", "p99 ms", "Warren's speed, by p99"] : ["Warren's speed"];
  const head = ["Work", "Subject", "Per second", ...speed, "Broker CPU µs", "Client CPU µs", "Peak MB"];
  const align = head.map((title) => (/^(Work|Subject|Warren)/.test(title) ? "l" : "r"));
  return markdownTable([head, ...rows], { align });
}

function longestScript({ scenarios }: Results): Figure[] {
  return scenarios
    .filter(({ workload }) => workload.bodyBytes < LARGE_BODY_BYTES)
    .flatMap((scenario) => measured(scenario).map(([, { longestScriptMs = 0 }]) => ({ scenario, longestScriptMs })))
    .filter(({ longestScriptMs }) => longestScriptMs > 0)
    .sort((a, b) => b.longestScriptMs - a.longestScriptMs)
    .slice(0, 1)
    .map(({ scenario, longestScriptMs }) => ({
      label: `Longest script, by the clock, large bodies aside (in ${scenario.name})`,
      value: longestScriptMs,
      unit: "ms",
    }));
}

function figureTable(head: string[], figures: Figure[]): string {
  const rows = figures.map(({ label, small, value, unit }) => [
    label,
    ...[small ?? [], value].flat().map((each) => `${round(each)}${/^\w/.test(unit) ? " " : ""}${unit}`),
  ]);
  return rows.length > 0 ? markdownTable([head, ...rows], { align: ["l", "r", "r"] }) : "";
}

export function toMarkdown(results: Results): string {
  const tables = [table(results, false), table(results, true)];
  const figures = [...results.figures, ...longestScript(results)];
  const notes = [
    `\`${results.command}\` on ${results.machine}.`,
    ...(results.versions.length > 0 ? [`${results.versions.join("; ")}.`] : []),
    `Medians of ${results.repeats} alternating runs of about ${results.seconds} s. CPU is per operation, and Warren's includes Redis.`,
    "Messages are persistent, confirmed and acked one by one. Warren and BullMQ run on Redis with `appendfsync always`; the other peers keep their own defaults.",
    ...(tables.join().includes("†")
      ? ["† A client process used a whole core, so the broker may be able to do more."]
      : []),
    ...results.missing.map((line) => `Missing: ${line}.`),
    ...results.failures.map((line) => `Failed: ${line}`),
  ];
  const blocks = [
    ...tables,
    figureTable(
      ["How cost grows", "Result"],
      figures.filter(({ small }) => small === undefined),
    ),
    figureTable(
      ["Operation", "Small", "Large"],
      figures.filter(({ small }) => small !== undefined),
    ),
    notes.map((note) => `- ${note}`).join("\n"),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
