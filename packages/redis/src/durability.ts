export type DeploymentKind = "single" | "sentinel" | "cluster";

/** What must be true of a write before it is confirmed. */
export interface Durability {
  /** It is on the primary's disk, and a Redis that cannot show that is refused. */
  strict: boolean;
  /** In place of `strict`: nothing is asked of the disk, but a replica holds the write and Redis evicts nothing. */
  replicated?: boolean;
  /** The fewest replicas that must hold it. Undefined means the default of `fewestReplicas`. */
  minReplicas: number | undefined;
}

export type DurabilityLevel = "strict" | "replicated" | "relaxed";

export function levelOf({ strict, replicated }: Durability): DurabilityLevel {
  if (strict) return "strict";
  return replicated ? "replicated" : "relaxed";
}

export function waitsForReplicas(durability: Durability): boolean {
  return levelOf(durability) !== "relaxed" || durability.minReplicas !== undefined;
}

export function fewestReplicas(durability: Durability, kind: DeploymentKind): number {
  if (levelOf(durability) === "replicated") return Math.max(durability.minReplicas ?? 1, 1);
  if (!waitsForReplicas(durability)) return 0;
  // A primary that Sentinel has replaced goes on taking writes, and only its lack of replicas shows it.
  return durability.minReplicas ?? (kind === "sentinel" ? 1 : 0);
}
