// The HTTP API shares a process with the AMQP gateway, and a Redis with everyone.
import { mkdtempDisposable, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { eventually } from "@warrenmq/testkit";
import type { WarrenBroker } from "../brokers/broker.js";
import { spell } from "../numbers.js";
import type { Trial } from "../trial.js";
import { pipelined } from "../workload.js";
import { type CostlyRequest, imports, operations } from "./costly-requests.js";
import { askHttp, fill, LARGE_QUEUES, sendHttp } from "./installation.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions } from "./probe.js";

const WORST_SHOWN = 8;
const MAX_LABEL_LENGTH = 60;

interface Stall {
  readonly label: string;
  readonly waitMs: number;
  readonly stretchMs: number;
}

async function longestStretchMs({ pids: [pid] }: WarrenBroker, file: string): Promise<number> {
  await rm(file, { force: true });
  process.kill(Number(pid), "SIGUSR2");
  return Number(await eventually(async () => (await readFile(file, "utf8")) || false, { intervalMs: 2 }));
}

function worst(stalls: readonly Stall[], kind: "waitMs" | "stretchMs", title: string, word: string): Figure[] {
  const ranked = stalls.toSorted((a, b) => b[kind] - a[kind]).slice(0, WORST_SHOWN);
  return [
    figure(title, ranked[0]?.[kind] ?? 0, "ms"),
    ...ranked.map((stall) => figure(`That ${word} during ${stall.label}`, stall[kind], "ms")),
  ];
}

async function measure(options: ProbeOptions): Promise<Figure[]> {
  const queues = Math.max(2, Math.ceil(LARGE_QUEUES * options.scale));
  await using directory = await mkdtempDisposable(join(tmpdir(), "warren-bench-"));
  const file = join(directory.path, "stretch");
  const nodeArgs = ["--import", new URL(`stretch-main.js?${new URLSearchParams({ file })}`, import.meta.url).href];
  const stalls: Stall[] = [];

  const run = async ({ sender }: Trial, broker: WarrenBroker): Promise<void> => {
    const time = async ([request, remark, makeBody]: CostlyRequest): Promise<Stall> => {
      const made = makeBody?.();
      const body = made === undefined ? undefined : Buffer.from(typeof made === "string" ? made : JSON.stringify(made));
      await longestStretchMs(broker, file);
      const [waitMs, status] = await Promise.all([
        sender.call("trickle"),
        sendHttp(broker, request, body).finally(() => sender.call("endTrickle")),
      ]);
      const label = `\`${request.slice(0, MAX_LABEL_LENGTH)}\`${remark ? `, ${remark}` : ""} (${status})`;
      if (status === 500) throw new Error(`The server failed at ${label}`);
      return { label, waitMs, stretchMs: await longestStretchMs(broker, file) };
    };
    // Works out the password's hash, and warms the publisher.
    await askHttp(broker, "GET /api/whoami");
    await time(["GET /api/overview"]);
    for (const request of imports(queues)) stalls.push(await time(request));
    await fill(broker, queues);
    for (const request of operations(queues)) stalls.push(await time(request));
  };
  await inTrial(options, "amqp", pipelined(1), run, { nodeArgs });

  const during = `during ${stalls.length} costly HTTP requests on ${spell(queues * 2)} queues`;
  return [
    ...worst(stalls, "waitMs", `Longest wait for an AMQP confirm ${during}`, "wait"),
    ...worst(stalls, "stretchMs", "Most CPU time between two turns of the server's event loop", "time"),
  ];
}

export const HTTP_STALL_PROBE: Probe = {
  name: "http-stall",
  title: "The longest wait for a confirm during the costliest HTTP requests",
  subject: "amqp",
  measure,
};
