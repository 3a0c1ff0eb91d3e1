import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type RedisOptions, SlowDisk, startCluster, startRedis, startSentinel } from "@warrenmq/testkit";
import type { Part } from "./actors/part.js";
import { checkTicks, countJobs, startBullMqTraffic } from "./bullmq.js";
import { Cast } from "./cast.js";
import { buildFailingDisk } from "./failing-disk.js";
import type { Redis } from "./faults/fault.js";
import { type Lineage, lineageOf } from "./faults/nodes.js";
import { BRIDGE_QUEUES } from "./flows.js";
import { check, type Findings } from "./ledger/checker.js";
import type { Episode, Evidence } from "./ledger/evidence.js";
import { now } from "./ledger/journal.js";
import { checkQueues, countQueues, declareQueues, withBroker } from "./queues.js";

/** How long consumers may go without a delivery before what is left counts as stranded. */
const DRAIN_PATIENCE_MS = 30_000;
/** The SDK's share of the traffic; amqplib costs the machine several times as much for each message. */
const SDK_SHARE = 0.8;

export interface RigOptions {
  readonly deployment: Redis["kind"];
  readonly seed: string;
  /** Messages a second, in all. */
  readonly rate: number;
  /** How many servers there are, and publishers and consumers of each protocol. */
  readonly width: number;
  /** Run Redis with `appendfsync everysec`, which breaks the promises. */
  readonly unsafe?: boolean | undefined;
  /** Consume the archives all along, so that Redis does not grow. */
  readonly takesArchives?: boolean;
}

async function startDeployment(kind: Redis["kind"], options: RedisOptions): Promise<Redis> {
  if (kind === "single") return { kind, ...(await startRedis(options)) };
  if (kind === "sentinel") return { kind, ...(await startSentinel({ ...options, sentinels: 3, downAfterMs: 2000 })) };
  return { kind, ...(await startCluster({ ...options, replicas: 1 })) };
}

/** A deployment under load, with everyone keeping a journal. */
export class Rig {
  private constructor(
    readonly redis: Redis,
    readonly cast: Cast,
    readonly disk: SlowDisk,
    /** From before any traffic. */
    readonly firstLineage: Lineage,
  ) {}

  static async run<T>(options: RigOptions, use: (rig: Rig) => Promise<T>): Promise<T> {
    const directory = await mkdtemp(join(tmpdir(), "warren-chaos-"));
    let redis: Redis | undefined;
    let cast: Cast | undefined;
    try {
      const disk = await SlowDisk.build(directory);
      const config = { appendfsync: options.unsafe ? "everysec" : "always", "enable-debug-command": "local" };
      const env = { ...disk.env, LD_PRELOAD: `${disk.env.LD_PRELOAD} ${await buildFailingDisk(directory)}` };
      redis = await startDeployment(options.deployment, { proxied: true, env, config });
      if (options.unsafe)
        await withBroker(redis.url, (broker) => broker.setDurability({ strict: false, minReplicas: undefined }));
      cast = new Cast(redis.url, directory, options.seed);
      const rig = new Rig(redis, cast, disk, await lineageOf(redis));
      await rig.startTraffic(options);
      return await use(rig);
    } finally {
      await cast?.stop();
      await redis?.stop();
      await rm(directory, { recursive: true, force: true });
    }
  }

  /** Stops publishing, lets consumers empty every queue, and checks the journals. */
  async audit(episodes: readonly Episode[]): Promise<Findings> {
    const { cast, redis } = this;
    await cast.dismiss(cast.actors("publisher", "binder", "churner"));
    // Once while the archives are full, and once when all is empty.
    const problems = await checkQueues(redis.url);
    await cast.add({ role: "archivist", protocol: "sdk", server: 0 });
    let emptyLooks = 0;
    let delivered = -1;
    let queues = await this.count();
    // A dead letter is in no queue for a moment, so one empty look is not enough.
    for (let deliveredAt = now(); emptyLooks < 3 && now() - deliveredAt < DRAIN_PATIENCE_MS; ) {
      await sleep(400);
      queues = await this.count();
      const isQuiet = cast.delivered === delivered;
      const isEmpty = [...queues.values()].every(({ left }) => left === 0);
      emptyLooks = isQuiet && isEmpty ? emptyLooks + 1 : 0;
      if (!isQuiet) deliveredAt = now();
      delivered = cast.delivered;
    }
    await cast.dismiss(cast.actors());
    cast.incidents.push(...new Set([...problems, ...(await checkQueues(redis.url))]));
    cast.incidents.push(...(await checkTicks(redis.url, cast.amqpUrl)));
    return check({ journals: await cast.journals(), episodes, queues });
  }

  /** Jobs in BullMQ count as left in the queue that feeds it. */
  private async count(): Promise<Evidence["queues"]> {
    const queues = await countQueues(this.redis.url, (problem) => {
      if (!this.cast.incidents.includes(problem)) this.cast.incidents.push(problem);
    });
    const out = queues.get(BRIDGE_QUEUES.out) ?? { left: 0, enqueued: 0, acked: 0 };
    return new Map(queues).set(BRIDGE_QUEUES.out, { ...out, left: out.left + (await countJobs(this.redis)) });
  }

  private async startTraffic({ rate, width, takesArchives }: RigOptions): Promise<void> {
    const { cast } = this;
    const servers = Array.from({ length: width }, (_, index) => index);
    for (const _ of servers) await cast.addServer();
    await declareQueues(cast.amqpUrl);
    await startBullMqTraffic(this.redis.url, cast.amqpUrl);
    const addAll = (parts: (server: number) => Part[]): Promise<unknown> =>
      Promise.all(servers.flatMap(parts).map((part) => cast.add(part)));
    await addAll((server) => [
      { role: "consumer", protocol: "sdk", server, takesArchives },
      { role: "consumer", protocol: "amqp", server, takesArchives },
    ]);
    await addAll((server) => [
      { role: "publisher", protocol: "sdk", server, rate: (rate * SDK_SHARE) / width },
      { role: "publisher", protocol: "amqp", server, rate: (rate * (1 - SDK_SHARE)) / width },
    ]);
    await cast.add({ role: "binder", protocol: "amqp", server: 0 });
    await cast.add({ role: "operator", protocol: "sdk", server: 0 });
  }
}
