import { MissingPeer } from "./brokers/broker.js";
import type { Brokers } from "./brokers/brokers.js";
import type { Entry, Group } from "./catalog.js";
import type { LoadPool } from "./load/pool.js";
import { type Contender, measure } from "./measure.js";
import { round } from "./numbers.js";
import type { Probe } from "./probes/probe.js";
import type { Results, ScenarioResult } from "./report/results.js";
import type { Scenario } from "./scenarios/scenario.js";
import { SUBJECTS, type SubjectName, type Target } from "./subjects.js";
import { canMeasureUsage } from "./usage.js";

function note(list: string[], line: string): void {
  if (list.includes(line)) return;
  list.push(line);
  console.error(`  ${line}`);
}

/** Puts `item` in the place of the one with its name, or else last. */
function put<T extends { readonly name: string }>(list: T[], item: T): void {
  const at = list.findIndex(({ name }) => name === item.name);
  list[at < 0 ? list.length : at] = item;
}

/** Measures one entry of the catalog at a time into `results`, telling its progress on standard error. */
export class Runner {
  constructor(
    private readonly results: Results,
    private readonly brokers: Brokers,
    private readonly loads: LoadPool,
  ) {}

  async run(entry: Entry): Promise<void> {
    const { results } = this;
    results.failures = results.failures.filter((line) => !line.startsWith(`${entry.name}: `));
    await ("workload" in entry ? this.#runScenario(entry) : this.#runProbe(entry));
  }

  async #targetFor({ name, workload }: Scenario, subject: SubjectName): Promise<Target | undefined> {
    const { versions, missing, failures } = this.results;
    try {
      const target = await this.brokers.target(subject);
      if (!versions.includes(target.broker.version)) versions.push(target.broker.version);
      if (!workload.fsyncMs || target.broker.disk) return target;
      const needs = "Linux, a C compiler and a broker that the benchmark starts";
      note(missing, `${SUBJECTS[subject].title} on a slow disk, which needs ${needs}`);
    } catch (error) {
      if (error instanceof MissingPeer) note(missing, error.message);
      else note(failures, `${name}: ${subject} did not start: ${(error as Error).message}`);
    }
    return undefined;
  }

  async #runScenario(scenario: Scenario & { group: Group }): Promise<void> {
    const { settings, failures, scenarios } = this.results;
    const { workload, baseline } = scenario;
    const result: ScenarioResult = { ...scenario, subjects: {}, onBaseline: {} };
    const contenders: (Contender & { name: SubjectName; label: string; into: ScenarioResult["subjects"] })[] = [];
    for (const name of scenario.subjects.filter((subject) => settings.subjects.includes(subject))) {
      const target = await this.#targetFor(scenario, name);
      if (target) contenders.push({ name, target, workload, label: name, into: result.subjects });
      if (!target || !baseline) continue;
      const [other, label] = [await this.brokers.target(name, "baseline"), `${name}, ${baseline.title}`];
      contenders.push({ name, target: other, workload: baseline.workload, label, into: result.onBaseline });
    }

    const seconds = settings.seconds * scenario.length;
    const outcomes = await measure(contenders, { seconds, repeats: settings.repeats, loads: this.loads });
    for (const [index, { name, label, into }] of contenders.entries()) {
      const outcome = outcomes[index];
      if (outcome instanceof Error) note(failures, `${scenario.name}: on ${label}, ${outcome.message}`);
      else if (outcome) {
        into[name] = outcome;
        console.error(`  ${label}: ${outcome.runs.map((run) => round(run.perSecond)).join("  ")}`);
      }
    }
    put(scenarios, result);
  }

  async #runProbe({ name, subject, measure }: Probe): Promise<void> {
    const { settings, probes, missing, failures } = this.results;
    if (!settings.subjects.includes(subject)) return;
    // Probes come last and start their own. Idle brokers would take a share of the machine.
    await this.brokers.stop();
    try {
      if (canMeasureUsage) put(probes, { name, figures: await measure({ ...settings, loads: this.loads }) });
      else note(missing, "the probes, which need Linux");
    } catch (error) {
      note(failures, `${name}: ${(error as Error).message}`);
    }
  }
}
