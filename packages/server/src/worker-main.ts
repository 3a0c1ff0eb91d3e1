// One of the processes that `--workers` starts.
import { once } from "node:events";
import { Broker } from "@warrenmq/core";
import { serveAmqp } from "./amqp.js";
import { explain, Parts, stopAndExit, stopRequested } from "./lifecycle.js";
import { createLogger } from "./log.js";
import type { WorkerOrders, WorkerReport } from "./workers.js";

const report = (message: WorkerReport): Promise<unknown> => new Promise((sent) => process.send?.(message, sent));

const ordered = once(process, "message");
await report({ type: "waiting" });
const [orders] = (await ordered) as [WorkerOrders];
const logger = await createLogger(orders.logLevel);
const parts = new Parts();

try {
  const broker = parts.add(await Broker.open(orders.redisUrl, { role: "server", logger }));
  const { port } = parts.add(await serveAmqp(broker, orders, logger));
  const stop = stopRequested();
  logger.info("AMQP worker started");
  await report({ type: "ready", port });
  await stop;
} catch (error) {
  await report({ type: "failed", reason: explain(error) });
  await stopAndExit(parts, logger, 1);
}
await stopAndExit(parts, logger, 0);
