import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import type { Client, Endpoint, Topology } from "./client.js";

/** Several bulks fit in the publisher's window, so that Redis and the publisher work at the same time. */
const BULK_SIZE = 250;
/** The fastest of 25, 100, 300 and 1,000. */
const BEST_CONCURRENCY = 100;

/** BullMQ as its guide advises for throughput: bulk adds, high concurrency, finished jobs removed, no event history. */
export async function connectBullmq({ url }: Endpoint): Promise<Client> {
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const opened: (Queue | Worker)[] = [];

  function openQueue({ queues }: Topology): Queue {
    const queue = new Queue(String(queues[0]?.name), {
      connection,
      defaultJobOptions: { removeOnComplete: true },
      streams: { events: { maxLen: 0 } },
    });
    opened.push(queue);
    return queue;
  }

  return {
    async declare(topology) {
      await openQueue(topology).waitUntilReady();
    },
    remove: (topology) => openQueue(topology).obliterate({ force: true }),
    async publisher(topology) {
      const queue = openQueue(topology);
      const gathered: { name: string; data: string; confirmed: (error?: unknown) => void }[] = [];
      const flush = (): void => {
        while (gathered.length > 0) {
          const bulk = gathered.splice(0, BULK_SIZE);
          const answer = (error?: unknown): void => {
            for (const job of bulk) job.confirmed(error);
          };
          queue.addBulk(bulk).then(() => answer(), answer);
        }
      };
      return (name, body, _options, confirmed) => {
        if (gathered.push({ name, data: body.toString("latin1"), confirmed }) === 1) setImmediate(flush);
      };
    },
    async consume(queue, prefetch, handle) {
      const worker = new Worker<string>(queue, async (job) => void handle(Buffer.from(job.data, "latin1")), {
        connection,
        concurrency: Math.min(prefetch, BEST_CONCURRENCY),
      });
      opened.push(worker);
      await worker.waitUntilReady();
    },
    async close() {
      await Promise.all(opened.map((part) => part.close()));
      await connection.quit();
    },
  };
}
