// The HTTP API shares a process with the AMQP gateway, and a Redis with everyone.
import { setTimeout as sleep } from "node:timers/promises";
import { spell } from "../numbers.js";
import { pipelined } from "../workload.js";
import { askHttp, definitionsOf, fill, LARGE_QUEUES } from "./installation.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions } from "./probe.js";

const IMPORT = "POST /api/definitions";
const READS = [
  "GET /api/overview",
  "GET /api/queues",
  "GET /api/queues?page=1&page_size=100&sort=messages_ready",
  "GET /api/bindings",
  "GET /api/definitions",
  "GET /metrics",
];

function measure(options: ProbeOptions): Promise<Figure[]> {
  const queues = Math.ceil(LARGE_QUEUES * options.scale);
  return inTrial(options, "amqp", pipelined(1), async ({ sender }, broker) => {
    async function longestWaitMs(work: () => Promise<unknown>): Promise<number> {
      const [longestMs] = await Promise.all([sender.call("trickle"), work().finally(() => sender.call("endTrickle"))]);
      return longestMs;
    }
    const idle = (): Promise<void> => sleep(options.seconds * 500);
    // Warms the publisher, and works out the password's hash.
    await longestWaitMs(() => askHttp(broker, "GET /api/whoami").then(idle));

    const waits = new Map([["no request", await longestWaitMs(idle)]]);
    const definitions = definitionsOf(queues);
    waits.set(`\`${IMPORT}\``, await longestWaitMs(() => askHttp(broker, IMPORT, definitions)));
    await fill(broker, queues);
    for (const request of READS) {
      const repeated = async (): Promise<void> => {
        for (let repeat = 0; repeat < options.repeats; repeat++) await askHttp(broker, request);
      };
      waits.set(`\`${request}\``, await longestWaitMs(repeated));
    }
    return [
      figure(
        `Longest wait for an AMQP confirm while the HTTP API serves ${spell(queues)} queues`,
        Math.max(...[...waits.values()].slice(1)),
        "ms",
      ),
      ...Array.from(waits, ([request, ms]) => figure(`That wait during ${request}`, ms, "ms")),
    ];
  });
}

export const HTTP_STALL_PROBE: Probe = {
  name: "http-stall",
  title: "The longest wait for a confirm during the heaviest HTTP requests",
  subject: "amqp",
  measure,
};
