// Each probe starts a Warren of its own, since memory that an earlier scenario took stays taken.
import type { RunningBroker, WarrenBroker } from "../brokers/broker.js";
import { startWarrenBroker, type WarrenSetup } from "../brokers/on-redis.js";
import type { MeasureOptions } from "../measure.js";
import { type SubjectName, targetOf } from "../subjects.js";
import { type Run, Trial } from "../trial.js";
import type { Workload } from "../workload.js";

export interface Figure {
  readonly label: string;
  readonly value: number;
  readonly unit: string;
  /** For an operation that is timed at two sizes, its value at the small one. */
  readonly small?: number;
}

export interface ProbeOptions extends MeasureOptions {
  /** Shrinks the backlog and the numbers of queues, workers and connections. */
  readonly scale: number;
}

export interface Probe {
  readonly name: string;
  readonly title: string;
  readonly subject: SubjectName;
  measure(options: ProbeOptions): Promise<Figure[]>;
}

export const figure = (label: string, value: number, unit: string): Figure => ({ label, value, unit });

export async function runsOf(trial: Trial, { seconds, repeats }: ProbeOptions): Promise<Run[]> {
  const runs: Run[] = [];
  while (runs.length < repeats) runs.push(await trial.run(seconds));
  return runs;
}

export async function redisFigure({ redis }: RunningBroker, name: string): Promise<number> {
  return Number(new RegExp(`^${name}:(.*)$`, "m").exec(String(await redis?.info()))?.[1]);
}

export async function using<T, Broker extends RunningBroker>(
  starts: Promise<Broker>[],
  use: (...brokers: Broker[]) => Promise<T>,
): Promise<T> {
  try {
    return await use(...(await Promise.all(starts)));
  } finally {
    await Promise.allSettled(starts.map(async (start) => (await start).stop()));
  }
}

export function inTrial<T>(
  { loads }: ProbeOptions,
  subject: SubjectName,
  workload: Workload,
  use: (trial: Trial, broker: WarrenBroker) => Promise<T>,
  setup?: WarrenSetup,
): Promise<T> {
  return using([startWarrenBroker(setup)], async (broker) => {
    const trial = new Trial(targetOf(subject, broker), workload, loads);
    try {
      await trial.declare();
      return await use(trial, broker);
    } finally {
      await trial.close();
    }
  });
}
