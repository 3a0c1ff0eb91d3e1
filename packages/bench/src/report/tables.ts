import { markdownTable } from "markdown-table";
import type { Summary } from "../measure.js";
import { round } from "../numbers.js";
import type { Figure } from "../probes/probe.js";
import { SUBJECT_NAMES, SUBJECTS, type SubjectName } from "../subjects.js";
import { measured, type ScenarioResult } from "./results.js";
import { type Comparison, keptPace, type Standing, speedUp, standingsIn } from "./standings.js";

/** Above this share of a core, a load process was probably what held the rate down. */
const LOAD_BOUND = 0.9;

type Column<Row> = [head: string, align: "l" | "r", cell: (row: Row) => string];

/** Leaves out the columns that are empty. */
function table<Row>(rows: readonly Row[], columns: Column<Row>[]): string {
  const filled = columns.filter(([, , cell]) => rows.some(cell));
  const lines = [filled.map(([head]) => head), ...rows.map((row) => filled.map(([, , cell]) => cell(row)))];
  return rows.length > 0 ? markdownTable(lines, { align: filled.map(([, align]) => align) }) : "";
}

const number = (value: number | undefined, divisor = 1): string => (value === undefined ? "" : round(value / divisor));
const times = (ratio: number): string => `${round(ratio, ratio < 1 ? 2 : 3)}×`;
const versus = ({ ratio, peer }: Comparison): string =>
  `${times(ratio)} ${SUBJECTS[peer].title.replace(/^(RabbitMQ|NATS) /, "")}`;
const rate = (summary: Summary | undefined): string =>
  summary ? `${Number(summary.loadBusy) > LOAD_BOUND ? "† " : ""}${round(summary.perSecond)}` : "";

export const standingsTable = (standings: readonly Standing[]): string =>
  table(standings, [
    ["Scenario", "l", ({ scenario }) => `\`${scenario.name}\``],
    ["Subject", "l", ({ subject }) => SUBJECTS[subject].title],
    ["Against the fastest peer", "l", ({ fastest }) => versus(fastest)],
    ["Against the target's peer", "l", ({ judged, fastest }) => (judged && judged !== fastest ? versus(judged) : "")],
    ["Target", "r", ({ goal }) => times(goal)],
    ["Share of target", "r", ({ shareOfGoal }) => (shareOfGoal ? `${Math.floor(100 * shareOfGoal)}%` : "")],
  ]);

function speedOf(scenario: ScenarioResult, name: SubjectName): string {
  const [ours, plain] = [scenario.subjects[name], scenario.onBaseline[name]];
  if (ours && plain) return `${times(speedUp(scenario, ours, plain))} ${scenario.baseline?.title}`;
  const standing = standingsIn(scenario).find(({ subject }) => subject === name);
  return standing ? [...new Set([standing.fastest, standing.judged ?? standing.fastest])].map(versus).join(", ") : "";
}

function sideBySide(
  scenarios: readonly ScenarioResult[],
  cell: (summary: Summary, scenario: ScenarioResult) => string,
): string {
  const subjectColumn = (name: SubjectName): Column<ScenarioResult> => [
    SUBJECTS[name].title,
    "r",
    (scenario) => (scenario.subjects[name] ? cell(scenario.subjects[name], scenario) : ""),
  ];
  return table(scenarios, [
    ["Scenario", "l", ({ name }) => `\`${name}\``],
    ["Work", "l", ({ title }) => title],
    ...SUBJECT_NAMES.map(subjectColumn),
    ["SDK's speed", "l", (scenario) => speedOf(scenario, "sdk")],
    ["AMQP's speed", "l", (scenario) => speedOf(scenario, "amqp")],
  ]);
}

export const ratesTable = (scenarios: readonly ScenarioResult[]): string => sideBySide(scenarios, rate);

export const latencyTable = (scenarios: readonly ScenarioResult[]): string =>
  sideBySide(scenarios, (summary, scenario) =>
    keptPace(scenario, summary) ? `${number(summary.p50Ms)} / ${number(summary.p99Ms)} ms` : `only ${rate(summary)}/s`,
  );

export const costsTable = (scenarios: readonly ScenarioResult[]): string =>
  table(
    scenarios.flatMap((scenario) =>
      measured(scenario).map(([subject, summary], index) => ({ scenario, subject, index, ...summary })),
    ),
    [
      ["Scenario", "l", ({ scenario, index }) => (index === 0 ? `\`${scenario.name}\`` : "")],
      ["Subject", "l", ({ subject }) => SUBJECTS[subject].title],
      ["Broker CPU µs", "r", ({ brokerCpuUs }) => number(brokerCpuUs)],
      ["Client CPU µs", "r", ({ loadCpuUs }) => number(loadCpuUs)],
      ["Lua calls", "r", ({ scriptCalls }) => number(scriptCalls)],
      ["µs a call", "r", ({ scriptCallUs }) => number(scriptCallUs)],
      ["Peak MB", "r", ({ peakBytes }) => number(peakBytes, 1e6)],
    ],
  );

export function figuresTable(head: string, figures: readonly Figure[]): string {
  const amount = (value: number | undefined, unit: string): string =>
    value === undefined ? "" : `${round(value)}${/^\p{L}/u.test(unit) ? " " : ""}${unit}`;
  return table(figures, [
    [head, "l", ({ label }) => label],
    ["Small", "r", ({ small, unit }) => amount(small, unit)],
    [figures[0]?.small === undefined ? "Result" : "Large", "r", ({ value, unit }) => amount(value, unit)],
  ]);
}
