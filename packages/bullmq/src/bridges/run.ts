import { withQueue } from "../worker.js";
import type { BridgeContext } from "./batcher.js";
import { drainBullMq } from "./from-bullmq.js";
import { feedBullMq } from "./to-bullmq.js";

export function runBridge(context: BridgeContext): Promise<void> {
  const { broker, bridge, attempt } = context;
  const run = bridge.direction === "to-bullmq" ? feedBullMq : drainBullMq;
  // The queue's settings are its owner's.
  const address = { redis: bridge.redis, name: bridge.bullmq_queue, prefix: bridge.prefix, skipMetasUpdate: true };
  return withQueue(broker, address, attempt, (open) => run(context, open));
}
