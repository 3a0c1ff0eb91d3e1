// How Warren stands against its peers and its goals.
import type { Summary } from "../measure.js";
import { parityFor } from "../scenarios/scenario.js";
import { isWarren, type SubjectName } from "../subjects.js";
import { measured, type ScenarioResult } from "./results.js";

const KEPT_PACE = 0.95;

export interface Comparison {
  readonly peer: SubjectName;
  /** Above 1, Warren is the faster. */
  readonly ratio: number;
}

export interface Standing {
  readonly scenario: ScenarioResult;
  readonly subject: "sdk" | "amqp";
  readonly fastest: Comparison;
  /** Against the fastest of the peers that the goal names, if any of them ran. */
  readonly judged: Comparison | undefined;
  readonly goal: number;
  /** Below 1, the goal is missed. */
  readonly shareOfGoal: number | undefined;
}

/** The latency of a subject that fell behind the pace is that of its backlog, and says only how long the run was. */
export const keptPace = ({ workload }: ScenarioResult, { perSecond }: Summary): boolean =>
  perSecond >= KEPT_PACE * (workload.perSecond ?? 0);

/** How many times faster `ours` is: by its 99th percentile where both kept a fixed rate. */
export function speedUp(scenario: ScenarioResult, ours: Summary, theirs: Summary): number {
  const byLatency = keptPace(scenario, ours) && keptPace(scenario, theirs);
  return byLatency && ours.p99Ms && theirs.p99Ms ? theirs.p99Ms / ours.p99Ms : ours.perSecond / theirs.perSecond;
}

/** One for each of Warren's interfaces that ran beside a peer. */
export function standingsIn(scenario: ScenarioResult): Standing[] {
  const goals = scenario.goal ?? parityFor(scenario.workload);
  return measured(scenario).flatMap(([subject, ours]) => {
    const comparisons = measured(scenario)
      .filter(([peer]) => !isWarren(peer))
      .map(([peer, theirs]) => ({ peer, ratio: speedUp(scenario, ours, theirs) }))
      .sort((a, b) => a.ratio - b.ratio);
    const [fastest] = comparisons;
    if (!isWarren(subject) || !fastest) return [];
    const judged = comparisons.find(({ peer }) => goals.peers?.includes(peer) ?? true);
    const goal = goals[subject];
    return { scenario, subject, fastest, judged, goal, shareOfGoal: judged && judged.ratio / goal };
  });
}

export function worstFirst(scenarios: readonly ScenarioResult[]): Standing[] {
  const rank = ({ shareOfGoal, fastest }: Standing): number => shareOfGoal ?? fastest.ratio;
  return scenarios.flatMap(standingsIn).sort((a, b) => rank(a) - rank(b));
}
