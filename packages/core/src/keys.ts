// Spells Warren's keys and channels. What lies inside a partition is spelled by lua/base/keys.lua, from its gate.
import { createHash } from "node:crypto";
import { SLOT_COUNT, slotOf } from "@warrenmq/redis";

const SYSTEM = "warren:{system}:";

export interface CatalogKeys {
  readonly entries: string;
  readonly log: string;
  /** Where changes are announced, for catalogs that are watched. */
  readonly channel?: string;
}

export const systemCatalogKeys: CatalogKeys = {
  entries: `${SYSTEM}catalog`,
  log: `${SYSTEM}log`,
  channel: `${SYSTEM}changed`,
};

/** The name is hashed, so that no character in it can reach into the key's structure. */
export function vhostCatalogKeys(vhost: string): CatalogKeys {
  const prefix = `warren:{v${createHash("sha256").update(vhost).digest("hex").slice(0, 24)}}:`;
  return { entries: `${prefix}catalog`, log: `${prefix}log` };
}

export const registryKeys = [`${SYSTEM}leases`, `${SYSTEM}suspects`, `${SYSTEM}sessions`, `${SYSTEM}duty`] as const;
export const presenceChannel = (session: string): string => `${SYSTEM}alive:${session}`;
export const questionChannel = `${SYSTEM}questions`;
export const answerChannel = (processId: string): string => `${SYSTEM}answers:${processId}`;
export const replyChannel = (token: string): string => `warren:reply:{${token}}`;

export class PartitionKeys {
  private readonly prefix: string;
  readonly gate: string;
  readonly wakeChannel: string;

  constructor(readonly tag: string) {
    this.prefix = `warren:{${tag}}:`;
    this.gate = `${this.prefix}gate`;
    this.wakeChannel = `${this.prefix}wake`;
  }

  inboxChannel(session: string): string {
    return `${this.prefix}inbox:${session}`;
  }

  stagedBody(token: string): string {
    return `${this.prefix}staged:${token}`;
  }
}

/** One hash tag in each of `count` equal slot ranges, ordered so that any run of neighbours is spread out too. */
export function choosePartitionTags(count: number): string[] {
  const byRange = new Map<number, string>();
  for (let candidate = 0; byRange.size < count; candidate++) {
    const range = Math.floor((slotOf(`p${candidate}`) * count) / SLOT_COUNT);
    if (!byRange.has(range)) byRange.set(range, `p${candidate}`);
  }
  // An odd stride near the golden section visits every range of a power of two, far from the last few.
  const stride = Math.round(count * 0.382) | 1;
  return Array.from({ length: count }, (_, index) => byRange.get((index * stride) % count) as string);
}
