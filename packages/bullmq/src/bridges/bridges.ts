import type { Arguments } from "@warrenmq/admin";
import { checkExchange, checkLength, invalid, type Named, Registry } from "@warrenmq/admin/schedules";
import { randomToken, WarrenError } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { describeUrl } from "@warrenmq/redis";
import { openIoredis } from "@warrenmq/redis/ioredis";
import { checkJobOptions } from "./job-options.js";

/** The bus topic on which servers tell how their bridges are doing. */
export const BRIDGE_REPORTS = "bridges";
const CONNECT_TIMEOUT_MS = 10_000;

export interface BridgeInput extends Named {
  readonly direction: "to-bullmq" | "from-bullmq";
  /** The Warren queue. */
  readonly queue?: string | undefined;
  /** From BullMQ, in place of `queue`: the exchange to publish to, with each job's name as its routing key. */
  readonly exchange?: string | undefined;
  readonly bullmq_queue: string;
  /** BullMQ's key prefix. Default "bull". */
  readonly prefix?: string | undefined;
  /** The URL of BullMQ's Redis. Default: Warren's own. */
  readonly redis?: string | undefined;
  /** The bridge rests while this many wait in the queue that it feeds. Default: no limit. */
  readonly max_waiting?: number | undefined;
  /** To BullMQ: the options of each job, such as `attempts`. */
  readonly job_options?: Arguments | undefined;
}

export interface Bridge extends BridgeInput {
  /** New with every change. */
  readonly id: string;
  readonly prefix: string;
}

export interface BridgeRow extends BridgeInput {
  readonly prefix: string;
  /** Without its login; "" for Warren's own. */
  readonly redis: string;
  readonly state: "running" | "failing" | "no server";
  readonly error: string | undefined;
  /** By the servers that run now, since they took this bridge up. */
  readonly moved: number;
}

export interface BridgeReport {
  readonly id: string;
  readonly problem: string | undefined;
  readonly moved: number;
}

function checkShape({ direction, queue, exchange, bullmq_queue, prefix, max_waiting, job_options }: Bridge): void {
  if ((queue === undefined) === (exchange === undefined) || (direction === "to-bullmq" && queue === undefined)) {
    throw invalid("a bridge to BullMQ needs a Warren queue, and one from BullMQ a queue or an exchange");
  }
  if (bullmq_queue === "" || bullmq_queue.includes(":")) {
    throw invalid(
      `'${bullmq_queue}' is no BullMQ queue name: it must not be empty or hold ":". Is part of it the prefix?`,
    );
  }
  checkLength("the BullMQ queue name", bullmq_queue);
  checkLength("the prefix", prefix);
  if (prefix === "" || prefix.startsWith("warren:{")) throw invalid(`the prefix cannot be '${prefix}'`);
  if (max_waiting !== undefined && !(Number.isSafeInteger(max_waiting) && max_waiting > 0 && queue !== undefined)) {
    throw invalid("the limit on waiting messages must be 1 or more, and needs a queue, not an exchange");
  }
  if (job_options && direction === "from-bullmq") throw invalid("job options are for a bridge to BullMQ");
  checkJobOptions(job_options ?? {});
}

function isReverse(a: Bridge, b: Bridge): boolean {
  const same = ["vhost", "queue", "bullmq_queue", "prefix", "redis"] as const;
  return a.name !== b.name && a.direction !== b.direction && same.every((field) => a[field] === b[field]);
}

/** The definitions of bridges between Warren and BullMQ queues. Servers carry them out. */
export class Bridges {
  private readonly registry: Registry<Stored>;

  constructor(private readonly broker: Broker) {
    this.registry = new Registry(broker, "bridge");
  }

  async list(vhost?: string): Promise<BridgeRow[]> {
    const bridges = await this.registry.list(vhost);
    const reports = bridges.length > 0 ? (await this.broker.bus.ask<BridgeReport[]>(BRIDGE_REPORTS, null)).flat() : [];
    return bridges.map(({ id, location, ...bridge }) => {
      const own = reports.filter((report) => report.id === id);
      const error = own.find(({ problem }) => problem)?.problem;
      const state = own.length === 0 ? "no server" : error ? "failing" : "running";
      return { ...bridge, redis: location, state, error, moved: own.reduce((sum, { moved }) => sum + moved, 0) };
    });
  }

  /** Checks both ends first. Says whether the bridge is new. */
  async set(input: BridgeInput): Promise<boolean> {
    const location = input.redis === undefined ? "" : describeUrl(input.redis);
    const bridge: Stored = { ...input, prefix: input.prefix ?? "bull", id: randomToken(), location };
    checkShape(bridge);
    const vhost = await this.broker.vhosts.open(bridge.vhost);
    // Under a connection id of its own, so that an exclusive queue is refused.
    if (bridge.queue !== undefined) await vhost.queues.check(bridge.queue, bridge.id);
    else await checkExchange(vhost, bridge.exchange as string);
    const reverse = this.registry.all.find((other) => isReverse(bridge, other));
    if (reverse) {
      throw new WarrenError("precondition_failed", `bridge '${reverse.name}' would carry every job straight back`);
    }
    await this.checkRedis(bridge);
    return this.registry.put(bridge, () => bridge);
  }

  clear(vhost: string, name: string): Promise<void> {
    return this.registry.clear({ vhost, name });
  }

  private async checkRedis({ redis, prefix, bullmq_queue }: Bridge): Promise<void> {
    const { client } = await openIoredis(this.broker.redis, redis, AbortSignal.timeout(CONNECT_TIMEOUT_MS));
    client.disconnect();
    if (client.isCluster && !/^[^{]*\{[^}]+\}/.test(`${prefix}:${bullmq_queue}`)) {
      throw invalid("on a Redis Cluster, BullMQ needs a hash tag in the prefix or the queue name, as in '{bull}'");
    }
  }
}

interface Stored extends Bridge {
  /** `redis` as it may be shown. */
  readonly location: string;
}
