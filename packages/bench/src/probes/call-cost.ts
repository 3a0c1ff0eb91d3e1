import { median } from "../statistics.js";
import type { Run } from "../trial.js";
import { FLEET } from "../workload.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions, runsOf } from "./probe.js";

function measure(options: ProbeOptions): Promise<Figure[]> {
  // An explicit prefetch rules out reading ahead, so no call publishes or settles more than one message.
  return inTrial(options, "sdk", { ...FLEET, prefetch: 1 }, async (trial) => {
    await trial.warmUp(options.seconds);
    const runs = await runsOf(trial, options);
    const typical = (of: (run: Run) => number | undefined): number => median(runs.map((run) => Number(of(run))));
    const [callUs, calls] = [typical((run) => run.scriptCallUs), typical((run) => run.scriptCalls)];
    if (!(calls > 0)) throw new Error("Redis counted no call of a script or function");
    return [
      figure("Redis's time for a Lua call with one message, in the fleet with prefetch 1", callUs, "µs"),
      figure("Such calls for each message", calls, ""),
    ];
  });
}

export const CALL_COST_PROBE: Probe = {
  name: "call-cost",
  title: "Redis's time for a call with one message",
  subject: "sdk",
  measure,
};
