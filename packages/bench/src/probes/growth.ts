// How cost grows.
import { setTimeout as sleep } from "node:timers/promises";
import type { RunningBroker } from "../brokers/broker.js";
import { startPrimaries, startWarrenBroker } from "../brokers/on-redis.js";
import { type MeasureOptions, measure, type Summary } from "../measure.js";
import { spell } from "../numbers.js";
import { median, sum } from "../statistics.js";
import { type SubjectName, targetOf } from "../subjects.js";
import { residentBytesOf } from "../usage.js";
import { BULK, MANY_QUEUES, SPREAD, type Workload } from "../workload.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions, redisFigure, using } from "./probe.js";

const IDLE_PROCESSES = 10;
const WORKERS_PER_PROCESS = 50;

async function redisCpuPercent(broker: RunningBroker, seconds: number): Promise<number> {
  const cpuSeconds = async (): Promise<number> =>
    (await redisFigure(broker, "used_cpu_sys")) + (await redisFigure(broker, "used_cpu_user"));
  const before = await cpuSeconds();
  await sleep(seconds * 1000);
  return (100 * ((await cpuSeconds()) - before)) / seconds;
}

function idle(options: ProbeOptions): Promise<Figure[]> {
  const { scale, seconds, repeats } = options;
  // Each worker keeps its own copy of the definitions, which is more than one heap holds.
  const [queues, each] = [Math.ceil(10_000 * scale), Math.ceil(WORKERS_PER_PROCESS * scale)];
  return inTrial(options, "sdk", { ...BULK, queues }, async (trial, broker) => {
    const fleet = Array.from({ length: Math.ceil(IDLE_PROCESSES * scale) }, () => trial.enlist("receiver"));
    try {
      await Promise.all(fleet.map((workers, index) => workers.call("consume", each, index * each)));
      await sleep(seconds * 1000);
      // Long enough to take in the periodic work.
      const percent = await redisCpuPercent(broker, 3 * seconds * repeats);
      const label = `Redis CPU with ${spell(queues)} idle queues and ${fleet.length * each} idle workers`;
      return [figure(label, percent, "% of a core")];
    } finally {
      // Their heaps are too large to pass on to another trial.
      await Promise.all(fleet.map((workers) => workers.stop()));
    }
  });
}

function connections(options: ProbeOptions): Promise<Figure[]> {
  const count = Math.ceil(10_000 * options.scale);
  return inTrial(options, "amqp", BULK, async (trial, broker) => {
    const gatewayBytes = (): number => sum(broker.pids.map(residentBytesOf));
    const before = gatewayBytes();
    await trial.receiver.call("hold", count);
    const each = (gatewayBytes() - before) / count / 1000;
    return [figure(`Server memory for each of ${spell(count)} AMQP connections with a channel`, each, "kB")];
  });
}

function compare(
  subject: SubjectName,
  workload: Workload,
  starts: Promise<RunningBroker>[],
  options: MeasureOptions,
): Promise<Summary[]> {
  return using(starts, async (...brokers) => {
    const contenders = brokers.map((broker) => ({ target: targetOf(subject, broker), workload }));
    return (await measure(contenders, options)).map((outcome) => {
      if (outcome instanceof Error) throw outcome;
      return outcome;
    });
  });
}

const busiestCpuUs = ({ runs }: Summary): number => median(runs.map((run) => Math.max(...run.cpuUsByProcess)));

async function spreadOverCluster(work: string, workload: Workload, options: MeasureOptions): Promise<Figure[]> {
  const starts = [startPrimaries(1), startPrimaries(3)];
  const [one, three] = (await compare("sdk", workload, starts, options)) as [Summary, Summary];
  const [oneCpuUs, threeCpuUs] = [Number(one.brokerCpuUs), Number(three.brokerCpuUs)];
  return [
    figure(
      `Redis CPU per message on three primaries against one node: 100 queues, ${work}`,
      threeCpuUs / oneCpuUs,
      "×",
    ),
    figure("The busiest primary's share of that CPU", (100 * busiestCpuUs(three)) / threeCpuUs, "%"),
    figure(
      "Projected, not measured: the rate with a core for each primary (one node's CPU per message over the busiest primary's)",
      oneCpuUs / busiestCpuUs(three),
      "×",
    ),
  ];
}

async function cluster(options: MeasureOptions): Promise<Figure[]> {
  return [
    ...(await spreadOverCluster("one publisher with 5,000 in flight", SPREAD, options)),
    ...(await spreadOverCluster("20 publishers with 50 in flight each", MANY_QUEUES, options)),
  ];
}

async function workers(options: MeasureOptions): Promise<Figure[]> {
  const starts = [startWarrenBroker(), startWarrenBroker({ workers: 2 })];
  const [one, two] = (await compare("amqp", MANY_QUEUES, starts, options)) as [Summary, Summary];
  return [
    figure("AMQP rate over 100 queues with --workers 2, against one process", two.perSecond / one.perSecond, "×"),
  ];
}

export const GROWTH_PROBES: readonly Probe[] = [
  { name: "idle", title: "Redis CPU with many idle queues and workers", subject: "sdk", measure: idle },
  { name: "connection-memory", title: "Memory for each AMQP connection", subject: "amqp", measure: connections },
  { name: "cluster", title: "Three primaries against one node", subject: "sdk", measure: cluster },
  { name: "workers", title: "Two server processes against one", subject: "amqp", measure: workers },
];
