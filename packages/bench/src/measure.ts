import type { LoadPool } from "./load/pool.js";
import { median } from "./statistics.js";
import type { Target } from "./subjects.js";
import { type Run, Trial } from "./trial.js";
import type { Workload } from "./workload.js";

export interface MeasureOptions {
  readonly loads: LoadPool;
  readonly seconds: number;
  readonly repeats: number;
}

/** The median of each figure over the runs, but the greatest of the two that are peaks. */
export type Summary = Omit<Run, "count" | "startedAtUs" | "seconds" | "cpuUsByProcess" | "pids"> & {
  readonly runs: readonly Run[];
};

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
    scriptCalls: over("scriptCalls"),
    scriptCallUs: over("scriptCallUs"),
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
  { seconds, repeats, loads }: MeasureOptions,
): Promise<(Summary | Error)[]> {
  const cells = contenders.map(({ target, workload }) => ({
    trial: new Trial(target, workload, loads),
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
  await eachHealthy((trial) => trial.warmUp(seconds));
  for (let repeat = 0; repeat < repeats; repeat++) {
    await eachHealthy(async (trial, runs) => runs.push(await trial.run(seconds)));
  }
  await Promise.all(
    cells.map((cell) =>
      cell.trial.close().catch((error: Error) => {
        cell.error ??= error;
      }),
    ),
  );
  return cells.map(({ runs, error }) => error ?? summarize(runs));
}
