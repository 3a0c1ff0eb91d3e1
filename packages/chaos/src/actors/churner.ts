import { setTimeout as sleep } from "node:timers/promises";
import { TOPIC_EXCHANGE } from "../flows.js";
import type { Client } from "./client.js";
import type { Stage } from "./stage.js";

const PAUSE_MS = 100;
const SIZES = [100, 100, 100, 300_000];

/** Opens a connection, uses a queue of its own, and leaves it with messages ready, delayed and unacknowledged. */
export async function churn(stage: Stage, connect: () => Promise<Client>): Promise<void> {
  const { assignment, progress, random } = stage;
  for (let round = 0; !stage.isStopping; round++) {
    const client = await connect();
    const queue = `churn.${assignment.id}.${round}`;
    const ending = random.pick(["exclusive", "autoDelete", "deleted"]);
    await client.declareQueue(queue, { exclusive: ending === "exclusive", autoDelete: ending === "autoDelete" });
    await client.bind(queue, TOPIC_EXCHANGE, queue);
    const route = { exchange: TOPIC_EXCHANGE, routingKey: queue };
    await Promise.all(
      SIZES.flatMap((size) => [
        client.publish({ ...route, body: Buffer.alloc(size) }),
        client.publish({ ...route, body: Buffer.alloc(size), headers: { "x-delay": 600_000 } }),
      ]),
    );
    await new Promise<void>((resolve, reject) => {
      const takeOne = async (): Promise<"acked"> => {
        resolve();
        await sleep(PAUSE_MS / 10);
        return "acked";
      };
      client.consume(queue, 1, takeOne).catch(reject);
    });
    await client.close();
    if (ending === "deleted") {
      const other = await connect();
      await other.deleteQueue(queue);
      await other.close();
    }
    progress.delivered++;
    await sleep(PAUSE_MS);
  }
}
