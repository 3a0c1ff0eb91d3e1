import { spell } from "../numbers.js";
import { SUBJECTS, type SubjectName } from "../subjects.js";
import type { Workload } from "../workload.js";

/** The speed that each of Warren's interfaces aims for, as a multiple of the fastest of some peers. */
export interface Goal {
  readonly sdk: number;
  readonly amqp: number;
  /** Default: all that ran. */
  readonly peers?: readonly SubjectName[];
}

export interface Scenario {
  readonly name: string;
  readonly title: string;
  readonly workload: Workload;
  readonly subjects: readonly SubjectName[];
  /** Default: `parityFor` the workload. */
  readonly goal?: Goal;
  /** What Warren's rate is compared with in place of the peers': its own on other work, measured in turn. */
  readonly baseline?: { readonly title: string; readonly workload: Workload };
  /** The length of its runs, as a multiple of `--seconds`. */
  readonly length: number;
}

export const WARREN = ["sdk", "amqp"] as const;
export const AND_RABBITMQ = [...WARREN, "classic", "quorum"] as const;
export const AND_BULLMQ = [...AND_RABBITMQ, "bullmq"] as const;
export const PEERS_THAT_SYNC = AND_BULLMQ.filter((name) => SUBJECTS[name].broker !== "warren" && SUBJECTS[name].syncs);

/** On a slow disk, only a peer that waits for it does the same work. */
export const parityFor = ({ fsyncMs }: Workload): Goal => ({
  sdk: 1,
  amqp: 1,
  ...(fsyncMs && { peers: PEERS_THAT_SYNC }),
});

export const scenario = (name: string, title: string, workload: Workload, rest: Partial<Scenario> = {}): Scenario => ({
  name,
  title,
  workload,
  subjects: AND_BULLMQ,
  length: 0.5,
  ...rest,
});

export const counted = (count: number, noun: string): string => `${spell(count)} ${noun}${count === 1 ? "" : "s"}`;

export function spellBytes(bytes: number): string {
  if (bytes % 2 ** 20 === 0) return `${bytes / 2 ** 20} MiB`;
  return bytes % 1000 === 0 ? `${bytes / 1000} kB` : `${spell(bytes)} B`;
}

/** As many as `most`, but no more than make 16 MiB. */
export const windowFor = (bodyBytes: number, most: number): number => Math.min(most, Math.floor(2 ** 24 / bodyBytes));
