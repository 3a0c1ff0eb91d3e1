import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "@warrenmq/testkit";
import { type Cast, describeActor } from "./cast.js";
import { type Fault, type Redis, suits } from "./faults/fault.js";
import { MEMORY_FAULTS } from "./faults/memory.js";
import { NETWORK_FAULTS } from "./faults/network.js";
import { hasFailedOver, lineageOf, settled } from "./faults/nodes.js";
import { pairsWith } from "./faults/pairs.js";
import { PROCESS_FAULTS } from "./faults/processes.js";
import { REDIS_FAULTS } from "./faults/redis.js";
import { STORAGE_FAULTS } from "./faults/storage.js";
import { WORK_QUEUES } from "./flows.js";
import type { Findings } from "./ledger/checker.js";
import type { Episode } from "./ledger/evidence.js";
import { now } from "./ledger/journal.js";
import { Rig, type RigOptions } from "./rig.js";

export const RESUME_LIMIT_MS = 5000;
const RESUME_PATIENCE_MS = 30_000;
/** Lets the acknowledgements of one fault's aftermath land before the next can be blamed for them. */
const CALM_MS = 300;

const BELOW_WARREN = [...NETWORK_FAULTS, ...REDIS_FAULTS, ...STORAGE_FAULTS];
export const FAULTS: readonly Fault[] = [
  ...PROCESS_FAULTS,
  ...MEMORY_FAULTS,
  ...BELOW_WARREN,
  ...pairsWith(BELOW_WARREN),
];

export interface LedgerOptions extends RigOptions {
  /** The run goes on until it has had this many faults and confirmed this many messages. */
  readonly faults: number;
  readonly messages: number;
  /** Names of the faults to use. Default: all that suit the deployment. */
  readonly only?: readonly string[] | undefined;
  readonly log: (line: string) => void;
}

export interface LedgerResult {
  readonly findings: Findings;
  readonly incidents: readonly string[];
  /** For each fault, how long after Redis was writable every consumer had newly published messages again. */
  readonly resumptions: readonly { readonly fault: string; readonly afterMs: number }[];
}

export function faultsFor(deployment: Redis["kind"], only: readonly string[] | undefined): Fault[] {
  return FAULTS.filter((fault) => suits(fault, deployment) && (only?.includes(fault.name) ?? true));
}

/** Injects one fault after another, each kind once in every round, and audits the journals at the end. */
export function runLedger(options: LedgerOptions): Promise<LedgerResult> {
  const random = new Random(`${options.seed}/${options.deployment}`);
  return Rig.run(options, async (rig) => {
    const { redis, cast, disk } = rig;
    const episodes: Episode[] = [];
    const unplanned: Episode[] = [];
    const resumptions: { fault: string; afterMs: number }[] = [];
    let round: Fault[] = [];
    let isStuck = (await awaitResumption(cast)) >= RESUME_PATIENCE_MS;
    let lineage = await lineageOf(redis);
    if (hasFailedOver(rig.firstLineage, lineage)) {
      options.log(`${redis.kind}: failed over by itself while starting`);
      unplanned.push({ name: "a failover while starting", from: 0, to: now(), failedOver: true, victims: [] });
    }

    while (!isStuck && (episodes.length < options.faults || cast.confirmed < options.messages)) {
      if (round.length === 0) round = random.shuffle(faultsFor(redis.kind, options.only));
      const fault = round.pop() as Fault;
      const episode: Episode = { name: fault.name, from: now(), to: Number.POSITIVE_INFINITY, victims: [] };
      episodes.push(episode);
      const incidentsBefore = cast.incidents.length;
      let afterMs = 0;
      const resumed = async (): Promise<void> => {
        afterMs = Math.max(afterMs, await awaitResumption(cast));
        isStuck = afterMs >= RESUME_PATIENCE_MS;
      };
      try {
        await fault.inject({ redis, cast, disk, random, episode, resumed });
        await settled(redis);
      } catch (error) {
        // The journals may still say why.
        const incident = `"${episode.name}" could not be completed: ${(error as Error).stack}`;
        options.log(`${redis.kind} ${episodes.length}: ${incident}`);
        cast.incidents.push(incident);
        break;
      }
      await sleep(CALM_MS);
      episode.to = now();
      // Asked of Redis rather than of the fault, since a busy machine brings failovers of its own.
      const lineageBefore = lineage;
      lineage = await lineageOf(redis);
      episode.failedOver = hasFailedOver(lineageBefore, lineage);

      resumptions.push({ fault: fault.name, afterMs });
      const note = episode.failedOver ? ", failed over" : "";
      const times = `took ${Math.round(episode.to - episode.from)} ms; resumed in ${afterMs} ms`;
      options.log(`${redis.kind} ${episodes.length}: ${episode.name}${note}; ${times}; ${cast.confirmed} confirmed`);
      for (const incident of cast.incidents.slice(incidentsBefore)) options.log(`  ${incident}`);
    }
    return { findings: await rig.audit([...unplanned, ...episodes]), incidents: cast.incidents, resumptions };
  });
}

/** Messages that were already on their way prove nothing, so only those published from now on count. */
async function awaitResumption(cast: Cast): Promise<number> {
  const since = now();
  for (;;) {
    const waiting = cast
      .actors("consumer")
      .flatMap((actor) =>
        WORK_QUEUES.filter((_, index) => (actor.progress.newestSentAt[index] ?? 0) < since).map(
          (queue) => `${describeActor(actor)} on ${queue}`,
        ),
      );
    const afterMs = Math.round(now() - since);
    if (waiting.length === 0) return afterMs;
    if (afterMs >= RESUME_PATIENCE_MS) {
      cast.incidents.push(`never resumed: ${waiting.join(", ")}`);
      return afterMs;
    }
    await sleep(20);
  }
}
