import { withQueue } from "../worker.js";
import type { BridgeContext } from "./conveyor.js";
import { drainBullMq } from "./from-bullmq.js";
import { feedBullMq } from "./to-bullmq.js";

export function runBridge(context: BridgeContext): Promise<void> {
  const { broker, bridge, attempt } = context;
  const run = bridge.direction === "to-bullmq" ? feedBullMq : drainBullMq;
  // The queue's settings are its owner's.
  const options = { prefix: bridge.prefix, skipMetasUpdate: true };
  return withQueue(bridge.redis ?? broker.store.url, bridge.bullmq_queue, options, attempt, (open) =>
    run(context, open),
  );
}
