// What operators do, through mqctl and HTTP, on a small installation and on a large one.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { WarrenBroker } from "../brokers/broker.js";
import { startWarrenBroker } from "../brokers/on-redis.js";
import { mqctl } from "../mqctl.js";
import { watchScripts } from "../scripts.js";
import { median } from "../statistics.js";
import { askHttp, definitionsOf, fill, LARGE_QUEUES } from "./installation.js";
import type { Figure, Probe, ProbeOptions } from "./probe.js";

const SMALL_QUEUES = 10;
const IMPORT = "mqctl import_definitions FILE";

/** In the order that they run. The messages are in `q0` until they are moved to `q1`. */
const OPERATIONS = [
  IMPORT,
  "mqctl list_queues",
  "mqctl list_bindings",
  "mqctl export_definitions -",
  "mqctl status",
  "mqctl doctor",
  "GET /api/overview",
  "GET /api/queues",
  "GET /api/queues?page=1&page_size=100",
  "GET /api/queues/%2F/q0",
  "GET /api/definitions",
  "GET /metrics",
  "GET /api/queues/%2F/q0/messages",
  "mqctl peek_messages q0",
  "mqctl move_messages q0 q1",
  "mqctl purge_queue q1",
  "DELETE /api/exchanges/%2F/events",
];

function perform(warren: WarrenBroker, operation: string, file: string): Promise<void> {
  const [verb, ...rest] = operation.split(" ").map((word) => (word === "FILE" ? file : word));
  return verb === "mqctl" ? mqctl(warren, ...rest) : askHttp(warren, operation);
}

/** Each operation's milliseconds on a Warren that has just started, and then those of the longest Redis command. */
async function timeAll(queues: number): Promise<number[]> {
  const directory = await mkdtemp(join(tmpdir(), "warren-bench-"));
  const file = join(directory, "definitions.json");
  const warren = await startWarrenBroker();
  try {
    const scriptUsage = await watchScripts(warren.redis);
    await writeFile(file, definitionsOf(queues));
    // The first login of a user works out the password's hash.
    await perform(warren, "GET /api/whoami", file);
    const times: number[] = [];
    for (const operation of OPERATIONS) {
      const startedAt = performance.now();
      await perform(warren, operation, file);
      times.push(performance.now() - startedAt);
      if (operation === IMPORT) await fill(warren, queues);
    }
    return [...times, (await scriptUsage()).longestMs];
  } finally {
    await warren.stop();
    await rm(directory, { recursive: true });
  }
}

async function measure({ repeats, scale }: ProbeOptions): Promise<Figure[]> {
  const [small, large]: [number[][], number[][]] = [[], []];
  while (large.length < repeats) {
    small.push(await timeAll(SMALL_QUEUES));
    large.push(await timeAll(Math.max(SMALL_QUEUES, Math.ceil(LARGE_QUEUES * scale))));
  }
  const labels = [...OPERATIONS.map((operation) => `\`${operation}\``), "The longest Redis command in any of these"];
  return labels.map((label, index) => {
    const typical = (runs: number[][]): number => median(runs.map((times) => times[index] as number));
    return { label, small: typical(small), value: typical(large), unit: "ms" };
  });
}

export const OPERATIONS_PROBE: Probe = {
  name: "operations",
  title: "mqctl and HTTP, on a small installation and a large one",
  subject: "sdk",
  measure,
};
