import type { WarrenBroker } from "./brokers/broker.js";
import type { Endpoint, Topology } from "./clients/client.js";
import { connectClient } from "./clients/connect.js";
import { mqctl } from "./mqctl.js";
import type { Workload } from "./workload.js";

/** A bridge's BullMQ queue is on Warren's own Redis, as it is by default. */
export const bullmqBeside = ({ redisUrl }: WarrenBroker): Endpoint => ({ client: "bullmq", url: redisUrl });

/** Joins the topology's first queue to a BullMQ queue of the same name, and returns what undoes that. */
export async function setBridge(
  broker: WarrenBroker,
  direction: NonNullable<Workload["bridge"]>,
  topology: Topology,
): Promise<() => Promise<void>> {
  const name = String(topology.queues[0]?.name);
  const ends =
    direction === "to-bullmq"
      ? ["--from-queue", name, "--to-bullmq", name, "--job-options", '{"removeOnComplete": true}']
      : ["--from-bullmq", name, "--to-queue", name];
  await mqctl(broker, "set_bridge", name, ...ends);
  return async () => {
    await mqctl(broker, "clear_bridge", name);
    const client = await connectClient(bullmqBeside(broker));
    await client.remove(topology).finally(() => client.close());
  };
}
