// A default worker whose jobs take 1 ms, until one of them sleeps or blocks its thread.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { connect } from "@warrenmq/worker-sdk";
import { nowUs } from "../load/body.js";

export interface TurningWorker {
  readonly url: string;
  readonly queue: string;
  readonly quickJobs: number;
  readonly turn: "sleep" | "block";
}

const LONG_JOB_MS = 5000;

const { url, queue, quickJobs, turn } = workerData as TurningWorker;
const block = (ms: number): unknown => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const connection = await connect(url);
let started = 0;

await connection.consume(queue, () => {
  if (started++ < quickJobs) return block(1);
  parentPort?.postMessage(nowUs());
  return turn === "block" ? block(LONG_JOB_MS) : sleep(LONG_JOB_MS);
});
