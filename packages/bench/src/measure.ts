import { median } from "./statistics.js";
import type { Target } from "./subjects.js";
import { type Run, Trial } from "./trial.js";
import type { Workload } from "./workload.js";

export interface Timing {
  readonly seconds: number;
  readonly repeats: number;
}

/** The median of each figure over the runs, but the greatest of the two that are peaks. */
export type Summary = Omit<Run, "count" | "seconds" | "cpuUsByProcess"> & { readonly runs: readonly Run[] };

function summarize(runs: readonly Run[]): Summary {
  const over = (figure: Exclude<keyof Summary, "runs">, combine = median): number | undefined => {
    const values = runs.flatMap((run) => run[figure] ?? []);
    return values.length > 0 ? combine(values) : undefined;
  };
  const greatest = (values: readonly number[]): number => Math.max(...values);
  return {
    perSecond: median(runs.map((run) => run.perSecond)),
    p50Ms: over("p50Ms"),
    p99Ms: over("p99Ms"),
    brokerCpuUs: over("brokerCpuUs"),
    loadCpuUs: over("loadCpuUs"),
    loadBusy: over("loadBusy"),
    peakBytes: over("peakBytes", greatest),
    longestScriptMs: over("longestScriptMs", greatest),
    runs,
  };
}

export interface Contender {
  readonly target: Target;
  readonly workload: Workload;
}

/**
 * Measures several contenders. They take turns in each repeat, so that a slow spell of the machine falls on all
 * alike. One that fails gives its error, and the others go on.
 */
export async function measure(
  contenders: readonly Contender[],
  { seconds, repeats }: Timing,
): Promise<(Summary | Error)[]> {
  const cells = contenders.map(({ target, workload }) => ({
    trial: new Trial(target, workload),
    runs: [] as Run[],
    error: undefined as Error | undefined,
  }));
  const eachHealthy = async (step: (trial: Trial, runs: Run[]) => Promise<unknown>): Promise<void> => {
    for (const cell of cells) {
      if (cell.error) continue;
      await step(cell.trial, cell.runs).catch((error: Error) => {
        cell.error = error;
      });
    }
  };

  await eachHealthy((trial) => trial.declare());
  await eachHealthy((trial) => trial.warmUp(seconds / 2));
  for (let repeat = 0; repeat < repeats; repeat++) {
    await eachHealthy(async (trial, runs) => runs.push(await trial.run(seconds)));
  }
  for (const cell of cells) {
    await cell.trial.close().catch((error: Error) => {
      cell.error ??= error;
    });
  }
  return cells.map(({ runs, error }) => error ?? summarize(runs));
}
