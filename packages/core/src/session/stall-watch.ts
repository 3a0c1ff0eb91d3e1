// Runs in the session's thread: hands back what a subscription has read ahead, when a handler blocks its event loop.
import { setTimeout as sleep } from "node:timers/promises";
import type { RedisClient } from "@warrenmq/redis";
import { scripts } from "../generated/scripts.js";
import { PartitionKeys } from "../keys.js";
import { CallSeries, callPartition } from "../queues/call.js";
import type { ConsumerOperations, Settlement } from "../queues/consumer-operations.js";
import type { RequestOf, ResultOf } from "../queues/operations.js";
import { encodeAcks } from "../queues/pack-members.js";
import { listPending } from "../queues/pending.js";
import { type Progress, ProgressReader } from "./progress-log.js";

export interface StallWatch {
  readonly partitionTag: string;
  readonly queue: string;
  readonly subscription: string;
  readonly epoch: number;
  /** A `ProgressLog`'s, and the number of its watch. */
  readonly memory: SharedArrayBuffer;
  readonly watch: number;
}

const CHECK_MS = 25;
/** Checks are counted instead of time, so that a pause of the whole process is not taken for a stall. */
const CHECKS_IN_A_STALL = 3;

/** Resolves when the watch is over. */
export async function watchForStall(redis: RedisClient, watch: StallWatch): Promise<void> {
  const log = new ProgressReader(watch.memory, watch.watch);
  for (let missed = 0; log.isWatched; ) {
    const { pulses } = log;
    await sleep(CHECK_MS);
    missed = log.pulses === pulses ? missed + 1 : 0;
    const progress = missed >= CHECKS_IN_A_STALL && log.recall();
    if (progress) await handBack(redis, watch, progress);
  }
}

/**
 * The reset ties the subscription to this thread's connection, so Redis refuses its owner's calls until that resets it
 * in turn, and from then on refuses these. So nothing is settled twice, whenever the owner wakes.
 */
async function handBack(redis: RedisClient, watch: StallWatch, { started, acked }: Progress): Promise<void> {
  const { queue, subscription, epoch } = watch;
  const keys = new PartitionKeys(watch.partitionTag);
  const series = new CallSeries();
  const send = async <Name extends keyof ConsumerOperations>(request: RequestOf<ConsumerOperations, Name>) => {
    type Results = [ResultOf<ConsumerOperations, Name>];
    return (await callPartition<Results>(redis, keys, scripts.consume, [request], { ticket: series.next() })).result[0];
  };

  if ((await send<"reset">({ op: "reset", queue, subscription, epoch, ifInEpoch: true })).status !== "ok") return;
  const pending = await listPending(async (cursor) => {
    const page = await send<"pending">({ op: "pending", queue, subscription, cursor });
    return page.status === "ok" ? page : undefined;
  });
  if (!pending) return;
  const acks = encodeAcks([...pending].flatMap((ref) => acked.get(ref) ?? []));
  const unstarted = pending.difference(acked).difference(started);
  const others = Array.from(unstarted, (ref): Settlement => ({ ref, verdict: "release" }));
  await send<"settle">({ op: "settle", queue, subscription, ...acks, others, prefetch: 0, freed: 0 });
}
