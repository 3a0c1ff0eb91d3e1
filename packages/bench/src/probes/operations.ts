// What operators do, through mqctl and HTTP, on a small installation and on a large one.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startWarren, type Warren } from "@warrenmq/testkit";
import { connect } from "@warrenmq/worker-sdk";
import { Redis } from "ioredis";
import { newBody } from "../load/body.js";
import { watchScripts } from "../slow-log.js";
import { median } from "../statistics.js";
import type { Figure, Probe, ProbeOptions } from "./probe.js";

const MQCTL = fileURLToPath(new URL("../../../../entry/mqctl.js", import.meta.url));
const SMALL_QUEUES = 10;
const LARGE_QUEUES = 10_000;
const MESSAGES_PER_QUEUE = 10;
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

function definitionsOf(count: number): unknown {
  const names = Array.from({ length: count }, (_, index) => `q${index}`);
  const common = { vhost: "/", durable: true, auto_delete: false, arguments: {} };
  const bound = { vhost: "/", source: "events", destination_type: "queue", arguments: {} };
  return {
    exchanges: [{ ...common, name: "events", type: "topic" }],
    queues: names.map((name) => ({ ...common, name })),
    bindings: names.map((name) => ({ ...bound, destination: name, routing_key: `${name}.*` })),
  };
}

async function perform(warren: Warren, operation: string, file: string): Promise<void> {
  const [verb, ...rest] = operation.split(" ").map((word) => (word === "FILE" ? file : word));
  if (verb === "mqctl") {
    await promisify(execFile)(process.execPath, [MQCTL, "--url", warren.redisUrl, ...rest], { maxBuffer: 2 ** 28 });
    return;
  }
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  const response = await fetch(warren.httpUrl + rest[0], { method: verb, headers });
  const body = await response.text();
  if (!response.ok) throw new Error(`${operation} answered ${response.status}: ${body}`);
}

async function fill(warren: Warren, count: number): Promise<void> {
  const connection = await connect(warren.redisUrl);
  const body = newBody(100);
  await Promise.all(Array.from({ length: count }, () => connection.send("q0", body))).finally(() => connection.close());
}

/** Each operation's milliseconds on a Warren that has just started, and then those of the longest script. */
async function timeAll(queues: number): Promise<number[]> {
  const directory = await mkdtemp(join(tmpdir(), "warren-bench-"));
  const file = join(directory, "definitions.json");
  const warren = await startWarren();
  const redis = new Redis(warren.redisUrl);
  try {
    const longestScript = await watchScripts(redis);
    await writeFile(file, JSON.stringify(definitionsOf(queues)));
    // The first login of a user works out the password's hash.
    await perform(warren, "GET /api/whoami", file);
    const times: number[] = [];
    for (const operation of OPERATIONS) {
      const startedAt = performance.now();
      await perform(warren, operation, file);
      times.push(performance.now() - startedAt);
      if (operation === IMPORT) await fill(warren, queues * MESSAGES_PER_QUEUE);
    }
    return [...times, await longestScript()];
  } finally {
    redis.disconnect();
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
  const labels = [...OPERATIONS.map((operation) => `\`${operation}\``), "The longest script in any of these"];
  return labels.map((label, index) => {
    const typical = (runs: number[][]): number => median(runs.map((times) => times[index] as number));
    return { label, small: typical(small), value: typical(large), unit: "ms" };
  });
}

export const OPERATIONS_PROBE: Probe = { name: "operations", subject: "sdk", measure };
