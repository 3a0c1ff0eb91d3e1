// What read-ahead costs a message that was fetched for a worker just before that worker turned slow.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { type Connection, connect } from "@warrenmq/worker-sdk";
import { startWarrenBroker } from "../brokers/on-redis.js";
import { nowUs } from "../load/body.js";
import { type Figure, figure, type Probe, type ProbeOptions, using } from "./probe.js";
import type { TurningWorker } from "./turning-worker-main.js";

const QUICK_JOBS = 200;
/** Fewer than a worker with 1 ms jobs reads ahead. */
const WAITING_JOBS = 8;

/** From the start of the long job until an idle worker has all the jobs behind it. */
async function handoverMs(connection: Connection, workerData: TurningWorker): Promise<number> {
  const { queue } = workerData;
  const { promise: handedOver, resolve } = Promise.withResolvers<number>();
  let received = 0;
  await connection.declareQueue(queue);
  const idle = await connection.consume(queue, () => ++received === WAITING_JOBS && resolve(nowUs()));
  await idle.pause();
  await Promise.all(Array.from({ length: QUICK_JOBS + 1 + WAITING_JOBS }, () => connection.send(queue, "")));

  await using worker = new Worker(new URL("turning-worker-main.js", import.meta.url), { workerData });
  const [turnedAtUs] = await once(worker, "message");
  await idle.resume();
  const waitedMs = ((await handedOver) - turnedAtUs) / 1000;
  await idle.close();
  return waitedMs;
}

function measure({ repeats }: ProbeOptions): Promise<Figure[]> {
  return using([startWarrenBroker()], async ({ redisUrl: url }) => {
    const connection = await connect(url);
    async function longestMs(turn: TurningWorker["turn"]): Promise<number> {
      const waits: number[] = [];
      for (let run = 0; run < repeats; run++) {
        waits.push(await handoverMs(connection, { url, queue: `${turn}-${run}`, quickJobs: QUICK_JOBS, turn }));
      }
      return Math.max(...waits);
    }
    try {
      return [
        figure(
          "Longest wait for an idle worker when another's 1 ms jobs turn into 5 s",
          await longestMs("sleep"),
          "ms",
        ),
        figure("That wait when the long job blocks its event loop", await longestMs("block"), "ms"),
      ];
    } finally {
      await connection.close();
    }
  });
}

export const FAIRNESS_PROBE: Probe = {
  name: "fairness",
  title: "How soon an idle worker gets what a slow one had read ahead",
  subject: "sdk",
  measure,
};
