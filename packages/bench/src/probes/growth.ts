// How cost grows.
import { setTimeout as sleep } from "node:timers/promises";
import type { RunningBroker } from "../brokers/broker.js";
import { startPrimaries, startWarrenBroker } from "../brokers/on-redis.js";
import { measure, type Summary, type Timing } from "../measure.js";
import { median, sum } from "../statistics.js";
import { type SubjectName, targetOf } from "../subjects.js";
import { residentBytesOf } from "../usage.js";
import { MANY_QUEUES, PLAIN } from "../workload.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions, spell, using } from "./probe.js";

const IDLE_PROCESSES = 10;
const WORKERS_PER_PROCESS = 50;

async function redisFigure({ redis }: RunningBroker, name: string): Promise<number> {
  return Number(new RegExp(`^${name}:(.*)$`, "m").exec(String(await redis?.info()))?.[1]);
}

async function redisCpuPercent(broker: RunningBroker, seconds: number): Promise<number> {
  const cpuSeconds = async (): Promise<number> =>
    (await redisFigure(broker, "used_cpu_sys")) + (await redisFigure(broker, "used_cpu_user"));
  const before = await cpuSeconds();
  await sleep(seconds * 1000);
  return (100 * ((await cpuSeconds()) - before)) / seconds;
}

function backlog({ scale, repeats }: ProbeOptions): Promise<Figure[]> {
  const slice = Math.ceil((10_000_000 * scale) / 20);
  return inTrial("sdk", PLAIN, async (trial, broker) => {
    /** Publishes `slices` slices with nobody consuming, then drains them. */
    const fillAndDrain = async (slices: number) => {
      const { first, count } = trial.span(slice * slices);
      const emptyBytes = await redisFigure(broker, "used_memory");
      const publishRates: number[] = [];
      for (let at = 0; at < slices; at++) {
        const sent = await trial.sender.call("send", { first: first + at * slice, count: slice });
        publishRates.push((slice * 1e6) / (sent.endedAtUs - sent.startedAtUs));
      }
      const bytesEach = ((await redisFigure(broker, "used_memory")) - emptyBytes) / count;
      await trial.receiver.call("expect", { first, count });
      const startedAtUs = await trial.receiver.call("consume");
      const { firstTwentiethAtUs, endedAtUs } = await trial.receiver.call("arrivals");
      await trial.receiver.call("close");
      const firstSliceUs = (slices === 1 ? endedAtUs : firstTwentiethAtUs) - startedAtUs;
      return { publish: median(publishRates.slice(-repeats)), drain: (slice * 1e6) / firstSliceUs, bytesEach };
    };

    await fillAndDrain(1);
    const empty = await fillAndDrain(1);
    const full = await fillAndDrain(20);
    const deep = `a backlog of ${spell(slice * 20)}`;
    return [
      figure(`Publish rate at ${deep}, against an empty queue's`, full.publish / empty.publish, "×"),
      figure(`Drain rate at ${deep}, against one of ${spell(slice)}`, full.drain / empty.drain, "×"),
      figure(`Redis memory for each 100 B message in ${deep}`, full.bytesEach, "B"),
    ];
  });
}

function idle({ scale, seconds, repeats }: ProbeOptions): Promise<Figure[]> {
  // Each worker keeps its own copy of the definitions, which is more than one heap holds.
  const [queues, each] = [Math.ceil(10_000 * scale), Math.ceil(WORKERS_PER_PROCESS * scale)];
  return inTrial("sdk", { ...PLAIN, queues, bindings: queues, connections: each }, async (trial, broker) => {
    const fleet = Array.from({ length: Math.ceil(IDLE_PROCESSES * scale) }, () => trial.fork());
    try {
      for (const [index, workers] of fleet.entries()) await workers.call("consume", each, index * each);
      await sleep(seconds * 1000);
      // Long enough to take in the periodic work.
      const percent = await redisCpuPercent(broker, 2 * seconds * repeats);
      const label = `Redis CPU with ${spell(queues)} idle queues and ${fleet.length * each} idle workers`;
      return [figure(label, percent, "% of a core")];
    } finally {
      await Promise.all(fleet.map((workers) => workers.stop()));
    }
  });
}

function connections({ scale }: ProbeOptions): Promise<Figure[]> {
  const count = Math.ceil(10_000 * scale);
  return inTrial("amqp", PLAIN, async (trial, broker) => {
    const gatewayBytes = (): number => sum(broker.pids.map(residentBytesOf));
    const before = gatewayBytes();
    await trial.receiver.call("hold", count);
    const each = (gatewayBytes() - before) / count / 1000;
    return [figure(`Server memory for each of ${spell(count)} AMQP connections with a channel`, each, "kB")];
  });
}

function compare(subject: SubjectName, starts: Promise<RunningBroker>[], timing: Timing): Promise<Summary[]> {
  return using(starts, async (...brokers) => {
    const targets = brokers.map((broker) => targetOf(subject, broker));
    return (await measure(MANY_QUEUES, targets, timing)).map((outcome) => {
      if (outcome instanceof Error) throw outcome;
      return outcome;
    });
  });
}

const busiestCpuUs = ({ runs }: Summary): number => median(runs.map((run) => Math.max(...run.cpuUsByProcess)));

async function cluster(timing: Timing): Promise<Figure[]> {
  const [one, three] = (await compare("sdk", [startPrimaries(1), startPrimaries(3)], timing)) as [Summary, Summary];
  const [oneCpuUs, threeCpuUs] = [Number(one.brokerCpuUs), Number(three.brokerCpuUs)];
  return [
    figure("Redis CPU per message over 100 queues, three primaries against one node", threeCpuUs / oneCpuUs, "×"),
    figure("The busiest primary's share of that CPU", (100 * busiestCpuUs(three)) / threeCpuUs, "%"),
    figure(
      "Projected, not measured: the rate with a core for each primary, against one node's (CPU per message on one node, divided by that on the busiest primary)",
      oneCpuUs / busiestCpuUs(three),
      "×",
    ),
  ];
}

async function workers(timing: Timing): Promise<Figure[]> {
  const starts = [startWarrenBroker(1), startWarrenBroker(2)];
  const [one, two] = (await compare("amqp", starts, timing)) as [Summary, Summary];
  return [
    figure("AMQP rate over 100 queues with --workers 2, against one process", two.perSecond / one.perSecond, "×"),
  ];
}

export const GROWTH_PROBES: readonly Probe[] = [
  { name: "backlog", subject: "sdk", measure: backlog },
  { name: "idle", subject: "sdk", measure: idle },
  { name: "connection-memory", subject: "amqp", measure: connections },
  { name: "cluster", subject: "sdk", measure: cluster },
  { name: "workers", subject: "amqp", measure: workers },
];
