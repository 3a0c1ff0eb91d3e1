import { readdirSync, readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";
import { join, resolve } from "node:path";
import { measured, type Results } from "./report/results.js";
import { sum } from "./statistics.js";
import type { Run } from "./trial.js";

const TOP = 20;

/** Node writes a profile of each thread's whole life as the process exits. */
export const profilingArgs = (directory: string): string[] => ["--cpu-prof", `--cpu-prof-dir=${resolve(directory)}`];

/** The functions with the most time of their own during `runs`. A profile's clock is the one that times those. */
function topOf({ nodes, samples = [], timeDeltas = [], startTime }: Profiler.Profile, runs: readonly Run[]): string[] {
  const places = new Map(
    nodes.map(({ id, callFrame: { functionName, url, lineNumber } }) => {
      const file = url && ` ${url.replace(/^.*\/(packages|node_modules)\//, "")}:${lineNumber + 1}`;
      return [id, `${functionName || "(anonymous)"}${file}`];
    }),
  );
  const counts = new Map<string, number>();
  let atUs = startTime;
  for (const [index, id] of samples.entries()) {
    atUs += timeDeltas[index] ?? 0;
    if (!runs.some(({ startedAtUs, seconds }) => atUs >= startedAtUs && atUs < startedAtUs + seconds * 1e6)) continue;
    const place = String(places.get(id));
    counts.set(place, (counts.get(place) ?? 0) + 1);
  }
  const total = sum([...counts.values()]);
  return [...counts]
    .sort(([, a], [, b]) => b - a)
    .slice(0, TOP)
    .map(([place, count]) => `${((100 * count) / total).toFixed(1).padStart(6)}%  ${place}`);
}

/** The top of each process's main thread, for each scenario and subject. */
export function summarizeProfiles(directory: string, { scenarios }: Results): string {
  // Named CPU.date.time.pid.thread.sequence.cpuprofile. The latest comes first, since a pid can recur.
  const files = readdirSync(directory).sort().reverse();
  const summaries = scenarios.flatMap((scenario) =>
    measured(scenario).flatMap(([subject, { runs }]) =>
      Object.entries(runs[0]?.pids ?? {}).flatMap(([role, pid]) => {
        const file = files.find((name) => name.includes(`.${pid}.0.`));
        if (!file) return [];
        const path = join(directory, file);
        const top = topOf(JSON.parse(readFileSync(path, "utf8")), runs);
        return [`${scenario.name} on ${subject}, ${role}: ${path}`, ...top, ""];
      }),
    ),
  );
  return summaries.join("\n");
}
