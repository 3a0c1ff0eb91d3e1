import { availableParallelism, cpus, totalmem } from "node:os";
import { MissingPeer } from "./brokers/broker.js";
import { startWarrenBroker } from "./brokers/on-redis.js";
import { measure } from "./measure.js";
import { type Probe, type ProbeOptions, using } from "./probes/probe.js";
import { type Results, round, type ScenarioResult } from "./report/results.js";
import type { Scenario } from "./scenarios.js";
import { type Brokers, type SubjectName, type Target, targetOf } from "./subjects.js";
import { canMeasureUsage } from "./usage.js";

export interface Selection extends ProbeOptions {
  readonly command: string;
  readonly scenarios: readonly Scenario[];
  readonly probes: readonly Probe[];
  readonly subjects: readonly SubjectName[];
}

function describeMachine(): string {
  const memoryGib = Math.round(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 30);
  return `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memoryGib} GiB, Node ${process.versions.node}`;
}

function note(list: string[], line: string): void {
  if (list.includes(line)) return;
  list.push(line);
  console.error(`  ${line}`);
}

async function runScenario(
  scenario: Scenario,
  selection: Selection,
  brokers: Brokers,
  results: Results,
): Promise<void> {
  const targets = new Map<SubjectName, Target>();
  for (const name of scenario.subjects.filter((subject) => selection.subjects.includes(subject))) {
    try {
      targets.set(name, await brokers.target(name));
    } catch (error) {
      if (error instanceof MissingPeer) note(results.missing, error.message);
      else note(results.failures, `${name} did not start: ${(error as Error).message}`);
    }
  }

  const { workload, baseline } = scenario;
  const result: ScenarioResult = { ...scenario, subjects: {}, onBaseline: {} };
  // The baseline has a Warren of its own, which the scenario's definitions and data do not weigh down.
  await using(baseline ? [startWarrenBroker()] : [], async (other) => {
    const contenders = [...targets].flatMap(([name, target]) => {
      const own = { name, target, workload, label: name, into: result.subjects };
      if (!baseline || !other) return [own];
      const label = `${name}, ${baseline.title}`;
      return [
        own,
        { name, target: targetOf(name, other), workload: baseline.workload, label, into: result.onBaseline },
      ];
    });
    const outcomes = await measure(contenders, selection);
    for (const [index, { name, label, into }] of contenders.entries()) {
      const outcome = outcomes[index];
      if (outcome instanceof Error) note(results.failures, `${scenario.name} on ${label}: ${outcome.message}`);
      else if (outcome) {
        into[name] = outcome;
        console.error(`  ${label}: ${outcome.runs.map((run) => round(run.perSecond)).join("  ")}`);
      }
    }
  });
  results.scenarios.push(result);
}

/** Runs what was selected, telling its progress on standard error. */
export async function runBenchmarks(selection: Selection, brokers: Brokers): Promise<Results> {
  const results: Results = {
    command: selection.command,
    machine: describeMachine(),
    seconds: selection.seconds,
    repeats: selection.repeats,
    versions: [],
    scenarios: [],
    figures: [],
    missing: [],
    failures: [],
  };
  for (const scenario of selection.scenarios) {
    console.error(`${scenario.name}: ${scenario.title}`);
    await runScenario(scenario, selection, brokers, results);
  }
  results.versions.push(...(await brokers.running()).map(({ version }) => version));
  await brokers.stop();

  for (const probe of selection.probes.filter(({ subject }) => selection.subjects.includes(subject))) {
    console.error(probe.name);
    try {
      if (canMeasureUsage) results.figures.push(...(await probe.measure(selection)));
      else note(results.missing, "the figures on how cost grows need Linux");
    } catch (error) {
      note(results.failures, `${probe.name}: ${(error as Error).message}`);
    }
  }
  return results;
}
