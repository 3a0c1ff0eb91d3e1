import type { Cluster, Deployment, Random, SentinelDeployment, SlowDisk } from "@warrenmq/testkit";
import type { Cast } from "../cast.js";
import type { Episode } from "../ledger/evidence.js";

export type Redis =
  ({ kind: "single" } & Deployment) | ({ kind: "sentinel" } & SentinelDeployment) | ({ kind: "cluster" } & Cluster);

export const KINDS: readonly Redis["kind"][] = ["single", "sentinel", "cluster"];
export const REPLICATED: readonly Redis["kind"][] = ["sentinel", "cluster"];

/** What a fault can act on. */
export interface Scene {
  readonly redis: Redis;
  readonly cast: Cast;
  readonly disk: SlowDisk;
  readonly random: Random;
  /** The checker's record of this fault. */
  readonly episode: Episode;
  /** Says that Redis takes writes as of now, and waits until every consumer has had messages published since. */
  resumed(): Promise<void>;
}

/** A fault breaks something, calls `resumed` once service is due again, and leaves everything mended. */
export interface Fault {
  readonly name: string;
  /** Default: all. */
  readonly on?: readonly Redis["kind"][];
  inject(scene: Scene): Promise<void>;
}

export function suits({ on = KINDS }: Fault, kind: Redis["kind"]): boolean {
  return on.includes(kind);
}
