import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { bullmqBeside, setBridge } from "./bridge.js";
import { isWarrenBroker } from "./brokers/broker.js";
import type { Client, RoutingClient } from "./clients/client.js";
import { connectClient, connectRouting } from "./clients/connect.js";
import type { LoadPool } from "./load/pool.js";
import type { LoadProcess } from "./load/process.js";
import type { Plan } from "./load/senders.js";
import type { Arrivals, Span } from "./load/tally.js";
import { watchScripts } from "./scripts.js";
import { sum } from "./statistics.js";
import type { Target } from "./subjects.js";
import { watchUsage, withDescendants } from "./usage.js";
import { topologyOf, type Workload } from "./workload.js";

/** One timed run. Figures of CPU and memory are missing where the processes cannot be watched. */
export interface Run {
  readonly count: number;
  /** On the system's monotonic clock. */
  readonly startedAtUs: number;
  readonly seconds: number;
  readonly perSecond: number;
  readonly p50Ms?: number;
  readonly p99Ms?: number;
  /** Per operation, as are the next three. */
  readonly brokerCpuUs?: number;
  readonly cpuUsByProcess: readonly number[];
  readonly loadCpuUs?: number;
  /** Calls of Lua in Warren's Redis. */
  readonly scriptCalls?: number;
  /** The mean time of one. */
  readonly scriptCallUs?: number;
  /** The longest command in Warren's Redis; 0 if none reached a millisecond. */
  readonly longestScriptMs?: number;
  /** The share of one core that the busier load process used. Near 1, the load is the limit and not the broker. */
  readonly loadBusy?: number;
  readonly peakBytes?: number;
  readonly pids: { readonly publishers: number; readonly workers: number; readonly server: number | undefined };
}

type Timed = Pick<Run, "startedAtUs"> & Pick<Arrivals, "endedAtUs" | "latency">;
type Costs = Omit<Run, "count" | "startedAtUs" | "seconds" | "perSecond">;

const FIRST_COUNT = 16;
const MAX_GROWTH = 8;
const REBIND_PAUSE_MS = 10;
/** Far longer than a confirm takes that waits for no disk. */
const TELLING_FSYNC_MS = 30;

/** One workload on one subject: its queues, and a sending and a receiving process. */
export class Trial {
  readonly sender: LoadProcess;
  readonly receiver: LoadProcess;
  readonly #plan: Plan;
  readonly #loads: LoadProcess[] = [];
  #owner: Client | undefined;
  #rebinder: RoutingClient | undefined;
  #clearBridge: (() => Promise<void>) | undefined;
  #next = 0;
  #perSecond = 0;

  constructor(
    private readonly target: Target,
    private readonly workload: Workload,
    private readonly pool: LoadPool,
  ) {
    const topology = topologyOf(workload, `bench-${randomUUID().slice(0, 8)}`);
    this.#plan = { endpoint: target.endpoint, workload, topology };
    this.sender = this.enlist("sender");
    this.receiver = this.enlist("receiver");
  }

  get firstQueue(): string {
    return String(this.#plan.topology.queues[0]?.name);
  }

  /** A process for these queues, until `close`. */
  enlist(role: "sender" | "receiver"): LoadProcess {
    const { broker, endpoint } = this.target;
    const bridged =
      this.workload.bridge === (role === "sender" ? "from-bullmq" : "to-bullmq") && isWarrenBroker(broker);
    const load = this.pool.take(role, { ...this.#plan, endpoint: bridged ? bullmqBeside(broker) : endpoint });
    this.#loads.push(load);
    return load;
  }

  /** Declares the queues and connects the sender. */
  async declare(): Promise<void> {
    const { broker, endpoint } = this.target;
    const { rebinding, bridge } = this.workload;
    this.#owner = await connectClient(endpoint);
    await this.#owner.declare(this.#plan.topology);
    if (rebinding) this.#rebinder = await connectRouting(endpoint);
    if (bridge && isWarrenBroker(broker)) this.#clearBridge = await setBridge(broker, bridge, this.#plan.topology);
    await this.sender.call("openSender");
  }

  /** Starts the receiver, and runs ever longer until the subject is warm and its rate is known. */
  async warmUp(runSeconds: number): Promise<void> {
    const { kind, backlog, fsyncMs } = this.workload;
    if (kind === "flow" && !backlog) await this.receiver.call("consume");
    if (kind === "request") await this.receiver.call("echo");
    // The first run pays for whatever is loaded on demand.
    await this.#run(FIRST_COUNT);
    if (fsyncMs && this.target.syncs) await this.#checkSlowDisk();
    const seconds = runSeconds * (this.sender.isNew ? 1.5 : 0.3);
    for (let count = FIRST_COUNT, spent = 0; spent < seconds; ) {
      spent += (await this.#run(count)).seconds;
      count = Math.min(count * MAX_GROWTH, this.#countFor(seconds / 2));
    }
  }

  /** Runs for about `seconds`. */
  run(seconds: number): Promise<Run> {
    return this.#run(this.#countFor(seconds));
  }

  span(count: number): Span {
    this.#next += count;
    return { first: this.#next - count, count };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#loads.map((load) => this.pool.giveBack(load)), this.#rebinder?.close()]);
    try {
      await this.#clearBridge?.();
      await this.#owner?.remove(this.#plan.topology);
    } finally {
      await this.#owner?.close();
    }
  }

  #countFor(seconds: number): number {
    return Math.ceil((this.workload.perSecond ?? this.#perSecond) * seconds);
  }

  /** A subject that escaped the slow disk would win for no reason. */
  async #checkSlowDisk(): Promise<void> {
    const span = this.span(1);
    await this.receiver.call("expect", span);
    const { startedAtUs, endedAtUs } = await this.#onDisk(TELLING_FSYNC_MS, () => this.sender.call("send", span));
    await (this.workload.backlog ? this.#drain() : this.receiver.call("arrivals"));
    if (this.workload.backlog) await this.receiver.call("cancel");
    if (endedAtUs - startedAtUs < TELLING_FSYNC_MS * 1000) throw new Error("a confirm did not wait for the slow disk");
  }

  async #onDisk<T>(fsyncMs: number | undefined, work: () => Promise<T>): Promise<T> {
    const { disk } = this.target.broker;
    if (!fsyncMs) return work();
    if (!disk) throw new Error("its disk cannot be slowed");
    await disk.slow(fsyncMs);
    return work().finally(() => disk.mend());
  }

  async #run(count: number): Promise<Run> {
    const { kind, backlog, fsyncMs } = this.workload;
    const span = this.span(count);
    if (backlog) await this.sender.call("send", span);
    if (kind === "flow") await this.receiver.call("expect", span);
    const costs = await this.#watch(count);
    const { startedAtUs, endedAtUs, latency } = await this.#onDisk(fsyncMs, () =>
      backlog ? this.#drain() : this.#flow(span),
    );
    const seconds = (endedAtUs - startedAtUs) / 1e6;
    this.#perSecond = count / seconds;
    const run = { count, startedAtUs, seconds, perSecond: this.#perSecond, ...latency, ...(await costs(seconds)) };
    if (backlog) await this.receiver.call("cancel");
    return run;
  }

  /** From the first publish until the last message has been confirmed and delivered. */
  async #flow(span: Span): Promise<Timed> {
    const arriving = this.workload.kind === "flow" ? this.receiver.call("arrivals") : undefined;
    const done = Promise.all([this.sender.call("send", span), arriving]);
    const [[sent, arrived]] = await Promise.all([done, this.#rebinder && this.#rebindUntil(this.#rebinder, done)]);
    return { ...sent, endedAtUs: Math.max(sent.endedAtUs, arrived?.endedAtUs ?? 0), latency: arrived?.latency };
  }

  /** From when the workers, already connected, subscribe. */
  async #drain(): Promise<Timed> {
    const startedAtUs = await this.receiver.call("consume");
    return { startedAtUs, ...(await this.receiver.call("arrivals")) };
  }

  /** Returns what gives the cost of the `count` operations that follow. */
  async #watch(count: number): Promise<(seconds: number) => Promise<Costs>> {
    const { broker } = this.target;
    const pids = { publishers: this.sender.pid, workers: this.receiver.pid, server: broker.pids[0] };
    const scriptUsage = broker.redis && (await watchScripts(broker.redis));
    const brokerUsage = watchUsage(withDescendants(broker.pids));
    const loadUsage = watchUsage(withDescendants([pids.publishers, pids.workers]));
    return async (seconds) => {
      const [{ cpuUs, peakBytes }, load, scripts] = [brokerUsage(), loadUsage().cpuUs, await scriptUsage?.()];
      return {
        pids,
        cpuUsByProcess: cpuUs.map((us) => us / count),
        ...(cpuUs.length > 0 && { brokerCpuUs: sum(cpuUs) / count, peakBytes }),
        ...(load.length > 0 && { loadCpuUs: sum(load) / count, loadBusy: Math.max(...load) / 1e6 / seconds }),
        ...(scripts && { scriptCalls: scripts.calls / count, longestScriptMs: scripts.longestMs }),
        ...(scripts?.calls && { scriptCallUs: scripts.totalUs / scripts.calls }),
      };
    };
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
