import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "@warrenmq/testkit";
import { describeActor } from "./cast.js";
import type { Redis } from "./faults/fault.js";
import { keysOf } from "./faults/nodes.js";
import type { Findings } from "./ledger/checker.js";
import { now } from "./ledger/journal.js";
import { MEGABYTE, residentBytes } from "./memory.js";
import { deleteQueues } from "./queues.js";
import { Rig, type RigOptions } from "./rig.js";

const SAMPLES = 60;
/** Growth from the third quarter of the run to the last that still counts as flat. Heaps warm up before that. */
const FLAT = { share: 0.1, redisBytes: MEGABYTE, processBytes: 10 * MEGABYTE };
/** A partition keeps these for good once it has had a dead letter, and BullMQ keeps a few for each of its queues. */
const FIXTURES = /:(outbox|forwarded)$|^(\{ledger\}:jobs|warren:\{schedules\}:ticks):(meta|id|events|marker|pc)$/;

export interface SoakOptions extends RigOptions {
  readonly minutes: number;
}

export interface SoakResult {
  readonly findings: Findings;
  readonly incidents: readonly string[];
  /** Connections that came, used a queue of their own and went. */
  readonly churned: number;
  /** The median of each quarter of the run, in bytes. */
  readonly memory: ReadonlyMap<string, readonly number[]>;
}

/** Steady traffic beside connections and queues that come and go. Memory must level off, and nothing be left behind. */
export function runSoak(options: SoakOptions): Promise<SoakResult> {
  return Rig.run({ ...options, takesArchives: true }, async (rig) => {
    const { redis, cast } = rig;
    const keysBefore = new Set(await lastingKeys(redis));
    const churners = [
      await cast.add({ role: "churner", protocol: "sdk", server: 0 }),
      await cast.add({ role: "churner", protocol: "amqp", server: 0 }),
    ];

    const samples = new Map<string, number[]>();
    const startedAt = now();
    for (let sample = 1; sample <= SAMPLES; sample++) {
      await sleep(Math.max(0, startedAt + (options.minutes * 60_000 * sample) / SAMPLES - now()));
      for (const [name, bytes] of await measure(rig)) samples.set(name, [...(samples.get(name) ?? []), bytes]);
    }
    const memory = new Map([...samples].map(([name, series]) => [name, quarterMedians(series)]));
    for (const [name, [, , before = 0, after = 0]] of memory) {
      const allowed = Math.max(before * FLAT.share, name === "Redis" ? FLAT.redisBytes : FLAT.processBytes);
      if (after - before > allowed) cast.incidents.push(`the memory of ${name} is still growing`);
    }

    const findings = await rig.audit([]);
    await deleteQueues(cast.amqpUrl);
    let strays: string[] = [];
    const isClean = async (): Promise<boolean> => {
      // Of what was there before, only the installation's own records may stay: no key of a queue or a session.
      strays = (await lastingKeys(redis)).filter(
        (key) => !FIXTURES.test(key) && (!keysBefore.has(key) || /:(q|session):/.test(key)),
      );
      return strays.length === 0;
    };
    await eventually(isClean, { intervalMs: 500 }).catch(() =>
      cast.incidents.push(`${strays.length} stray keys, such as ${strays.slice(0, 5).join(", ")}`),
    );
    const churned = churners.reduce((sum, { progress }) => sum + progress.delivered, 0);
    return { findings, incidents: cast.incidents, churned, memory };
  });
}

async function measure({ redis, cast }: Rig): Promise<Map<string, number>> {
  const reports = await Promise.all((await redis.primaries()).map((node) => node.info("memory")));
  const memory = new Map([["Redis", reports.reduce((sum, info) => sum + Number(info.used_memory_dataset), 0)]]);
  for (const [index, { pid }] of cast.servers.entries()) memory.set(`server ${index + 1}`, await residentBytes(pid));
  for (const actor of cast.actors()) {
    if (actor.part.protocol === "sdk") memory.set(describeActor(actor), await residentBytes(actor.child.pid));
  }
  return memory;
}

function quarterMedians(series: readonly number[]): number[] {
  const size = series.length / 4;
  return [0, 1, 2, 3].map(
    (quarter) => series.slice(quarter * size, (quarter + 1) * size).sort((a, b) => a - b)[Math.floor(size / 2)] ?? 0,
  );
}

/** The keys that will not expire by themselves. */
async function lastingKeys(redis: Redis): Promise<string[]> {
  const lasting: string[] = [];
  for (const node of await redis.primaries()) {
    const keys = await keysOf(node);
    const lives = await Promise.all(keys.map((key) => node.command("PTTL", key)));
    lasting.push(...keys.filter((_, index) => lives[index] === -1));
  }
  return lasting;
}
