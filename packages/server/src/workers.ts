import cluster from "node:cluster";
import { fileURLToPath } from "node:url";
import { type Logger, WarrenError } from "@warrenmq/base";
import type { AmqpListener, AmqpSettings } from "./amqp.js";
import { type Child, keepRunning } from "./supervisor.js";

/** Sent over the workers' private channel, since the URL and the TLS key are secrets. */
export interface WorkerOrders extends AmqpSettings {
  readonly redisUrl: string;
  readonly logLevel: string;
}

export type WorkerReport = { type: "waiting" } | { type: "ready"; port: number } | { type: "failed"; reason: string };

function forkWorker(orders: WorkerOrders): Child & { ready: Promise<number> } {
  const worker = cluster.fork();
  const ended: Child["ended"] = new Promise((resolve) => {
    worker.once("exit", (status, signal) => resolve(signal ?? status));
  });
  return {
    pid: worker.process.pid,
    ended,
    ready: new Promise((resolve, reject) => {
      worker.on("error", reject).on("message", (report: WorkerReport) => {
        if (report.type === "waiting") worker.send(orders);
        else if (report.type === "ready") resolve(report.port);
        else reject(new WarrenError("unavailable", report.reason));
      });
      void ended.then((endedBy) => reject(new WarrenError("unavailable", `a worker ended early (${endedBy})`)));
    }),
    async stop() {
      worker.process.kill("SIGTERM");
      await ended;
    },
  };
}

/**
 * Serves AMQP from `count` child processes, which take new connections in turn. They share nothing but Redis and the
 * port. A worker exits by itself when this process does.
 */
export async function startWorkers(count: number, orders: WorkerOrders, logger: Logger): Promise<AmqpListener> {
  cluster.setupPrimary({ exec: fileURLToPath(new URL("worker-main.js", import.meta.url)), args: [] });
  const workers = await Promise.all(
    Array.from({ length: count }, () => keepRunning("an AMQP worker", () => forkWorker(orders), logger)),
  );
  const [port = orders.amqpPort] = await Promise.all(workers.map(({ first }) => first.ready));
  return {
    port,
    async close() {
      await Promise.all(workers.map((worker) => worker.close()));
    },
  };
}
