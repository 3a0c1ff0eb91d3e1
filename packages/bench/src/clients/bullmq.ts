import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import type { Client, Endpoint, Publish, QueuePlan } from "./client.js";
import { confirmAll, gathering } from "./gathering.js";

/** Several bulks fit in the publisher's window, so that Redis and the publisher work at the same time. */
const BULK_SIZE = 250;
/** The fastest of 25, 100, 300 and 1,000. */
const BEST_CONCURRENCY = 100;

const firstWord = (key: string): string => key.slice(0, key.indexOf("."));

function oneByOne(queue: Queue): Publish {
  return (name, body, _options, confirmed) => confirmAll(queue.add(name, body.toString("latin1")), [confirmed]);
}

function inBulks(queue: Queue): Publish {
  const add = gathering<{ name: string; data: string; confirmed: (error?: unknown) => void }>(BULK_SIZE, (bulk) =>
    confirmAll(
      queue.addBulk(bulk),
      bulk.map(({ confirmed }) => confirmed),
    ),
  );
  return (name, body, _options, confirmed) => add({ name, data: body.toString("latin1"), confirmed });
}

/** BullMQ as its guide advises for throughput: bulk adds where possible, finished jobs removed, no event history. */
export async function connectBullmq({ url }: Endpoint): Promise<Client> {
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const opened: Queue[] = [];
  const workers: Worker[] = [];

  async function openQueue({ name }: QueuePlan): Promise<Queue> {
    const queue = new Queue(name, {
      connection,
      defaultJobOptions: { removeOnComplete: true },
      streams: { events: { maxLen: 0 } },
    });
    opened.push(queue);
    await queue.waitUntilReady();
    return queue;
  }

  return {
    async declare({ queues }) {
      await Promise.all(queues.map(openQueue));
    },
    async remove({ queues }) {
      for (const plan of queues) await (await openQueue(plan)).obliterate({ force: true });
    },
    async publisher({ queues }, { inFlight }) {
      // BullMQ has no routing, so the publisher picks the queue.
      const routes = new Map<string, Publish>();
      for (const plan of queues) {
        const publish = (inFlight === 1 ? oneByOne : inBulks)(await openQueue(plan));
        for (const { key } of plan.bindings) routes.set(firstWord(key), publish);
      }
      return (key, body, options, confirmed) => (routes.get(firstWord(key)) as Publish)(key, body, options, confirmed);
    },
    async consume(queue, { concurrency = 1, prefetch = concurrency }, handle) {
      // It has no prefetch either: concurrency is how a worker holds more jobs.
      const worker = new Worker<string>(queue, async (job) => void handle(Buffer.from(job.data, "latin1")), {
        connection,
        concurrency: Math.min(prefetch || BEST_CONCURRENCY, BEST_CONCURRENCY),
      });
      workers.push(worker);
      await worker.waitUntilReady();
    },
    async cancel() {
      await Promise.all(workers.splice(0).map((worker) => worker.close()));
    },
    async close() {
      await Promise.all([...workers, ...opened].map((part) => part.close()));
      await connection.quit();
    },
  };
}
