import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, RoutingClient } from "./clients/client.js";
import { connectClient, connectRouting } from "./clients/connect.js";
import { LoadProcess } from "./load/process.js";
import type { Plan } from "./load/senders.js";
import type { Arrivals, Span } from "./load/tally.js";
import { watchScripts } from "./slow-log.js";
import { sum } from "./statistics.js";
import type { Target } from "./subjects.js";
import { watchUsage, withDescendants } from "./usage.js";
import { topologyOf, type Workload } from "./workload.js";

/** One timed run. Figures of CPU and memory are missing where the processes cannot be watched. */
export interface Run {
  readonly count: number;
  readonly seconds: number;
  readonly perSecond: number;
  readonly p50Ms?: number;
  readonly p99Ms?: number;
  /** Per operation, as are the next two. */
  readonly brokerCpuUs?: number;
  readonly cpuUsByProcess: readonly number[];
  readonly loadCpuUs?: number;
  /** The share of one core that the busier load process used. Near 1, the load is the limit and not the broker. */
  readonly loadBusy?: number;
  readonly peakBytes?: number;
  /** The longest command in Warren's Redis; 0 if none reached a millisecond. */
  readonly longestScriptMs?: number;
}

const FIRST_COUNT = 16;
const MAX_GROWTH = 8;
const REBIND_PAUSE_MS = 10;

/** One workload on one subject: its queues, and a sending and a receiving process that stay warm between runs. */
export class Trial {
  readonly sender: LoadProcess;
  readonly receiver: LoadProcess;
  readonly #plan: Plan;
  #owner: Client | undefined;
  #rebinder: RoutingClient | undefined;
  #next = 0;
  #perSecond = 0;

  constructor(
    private readonly target: Target,
    private readonly workload: Workload,
  ) {
    const topology = topologyOf(workload, `bench-${randomUUID().slice(0, 8)}`);
    this.#plan = { endpoint: target.endpoint, workload, topology };
    this.sender = new LoadProcess(this.#plan);
    this.receiver = new LoadProcess(this.#plan);
  }

  get firstQueue(): string {
    return String(this.#plan.topology.queues[0]?.name);
  }

  /** Another process for the same queues, which the caller must stop. */
  fork(): LoadProcess {
    return new LoadProcess(this.#plan);
  }

  /** Declares the queues and connects the sender. */
  async declare(): Promise<void> {
    this.#owner = await connectClient(this.target.endpoint);
    await this.#owner.declare(this.#plan.topology);
    if (this.workload.rebinding) this.#rebinder = await connectRouting(this.target.endpoint);
    await this.sender.call("openSender");
  }

  /** Starts the receiver, and runs ever longer until the subject is warm and its rate is known. */
  async warmUp(seconds: number): Promise<void> {
    if (this.workload.kind === "flow") await this.receiver.call("consume");
    if (this.workload.kind === "request") await this.receiver.call("echo");
    for (let count = FIRST_COUNT, spent = 0; spent < seconds; ) {
      const run = await this.#run(count);
      // The first run pays for whatever is loaded on demand.
      if (count > FIRST_COUNT) spent += run.seconds;
      count = Math.max(FIRST_COUNT + 1, Math.min(count * MAX_GROWTH, this.#countFor(seconds / 2)));
    }
  }

  /** Runs for about `seconds`. The time is from the first publish until the last message has been delivered. */
  async run(seconds: number): Promise<Run> {
    const { broker } = this.target;
    const longestScript = broker.redis && (await watchScripts(broker.redis));
    const brokerUsage = watchUsage(withDescendants(broker.pids));
    const loadUsage = watchUsage(withDescendants([this.sender.pid, this.receiver.pid]));
    const run = await this.#run(this.#countFor(seconds));
    const [{ cpuUs, peakBytes }, load] = [brokerUsage(), loadUsage().cpuUs];
    return {
      ...run,
      cpuUsByProcess: cpuUs.map((us) => us / run.count),
      ...(cpuUs.length > 0 && { brokerCpuUs: sum(cpuUs) / run.count, peakBytes }),
      ...(load.length > 0 && { loadCpuUs: sum(load) / run.count, loadBusy: Math.max(...load) / 1e6 / run.seconds }),
      longestScriptMs: await longestScript?.(),
    };
  }

  span(count: number): Span {
    this.#next += count;
    return { first: this.#next - count, count };
  }

  async close(): Promise<void> {
    await Promise.all([this.sender.stop(), this.receiver.stop(), this.#rebinder?.close()]);
    try {
      await this.#owner?.remove(this.#plan.topology);
    } finally {
      await this.#owner?.close();
    }
  }

  #countFor(seconds: number): number {
    return Math.ceil((this.workload.perSecond ?? this.#perSecond) * seconds);
  }

  async #run(count: number): Promise<Omit<Run, "cpuUsByProcess">> {
    const span = this.span(count);
    let arriving: Promise<Arrivals> | undefined;
    if (this.workload.kind === "flow") {
      await this.receiver.call("expect", span);
      arriving = this.receiver.call("arrivals");
    }
    const done = Promise.all([this.sender.call("send", span), arriving]);
    const [[sent, arrived]] = await Promise.all([done, this.#rebinder && this.#rebindUntil(this.#rebinder, done)]);
    const seconds = (Math.max(sent.endedAtUs, arrived?.endedAtUs ?? 0) - sent.startedAtUs) / 1e6;
    this.#perSecond = count / seconds;
    return { count, seconds, perSecond: this.#perSecond, ...arrived?.latency };
  }

  async #rebindUntil(client: RoutingClient, end: Promise<unknown>): Promise<void> {
    let ended = false;
    void Promise.allSettled([end]).then(() => {
      ended = true;
    });
    const { exchange } = this.#plan.topology;
    for (; !ended; await sleep(REBIND_PAUSE_MS)) await client.churn(exchange, `${exchange}-passing`);
  }
}
