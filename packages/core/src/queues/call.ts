import { randomToken } from "@warrenmq/base";
import type { Link, RedisClient, RunOptions, Script } from "@warrenmq/redis";
import type { PartitionKeys } from "../keys.js";
import { toLuaJson } from "./lua-json.js";

/** A series of calls, one in flight at a time, that Redis runs once each however often they are sent. */
export class CallSeries {
  /** Drawn on first use, since a process calls few of the partitions. */
  private id: string | undefined;
  private last = 0;

  next(): Ticket {
    this.id ??= randomToken();
    return { series: this.id, number: ++this.last };
  }

  get isUsed(): boolean {
    return this.last > 0;
  }
}

/** A call's place in its series. */
export interface Ticket {
  readonly series: string;
  readonly number: number;
}

export interface PartitionCallOptions extends RunOptions {
  /** Without one, the call must be harmless to repeat. */
  readonly ticket?: Ticket;
  /** Deliveries for this session come back in the reply. */
  readonly session?: string | undefined;
  readonly envelopes?: readonly Buffer[];
  /** Commands to send just ahead of the script, on each attempt. */
  readonly sendFirst?: (link: Link) => Promise<unknown>;
}

export interface Reply<Result> {
  readonly result: Result;
  /** Of deliveries, each in parts. */
  readonly batches: Buffer[][];
  readonly attachments: Buffer[];
}

/** Calls a partition's function in the form that lua/queue/call.lua describes. */
export async function callPartition<Result>(
  redis: RedisClient,
  keys: PartitionKeys,
  script: Script,
  request: unknown,
  options: PartitionCallOptions,
): Promise<Reply<Result>> {
  const { ticket, session = "", envelopes = [], sendFirst } = options;
  const json = toLuaJson(request);
  const reply = await redis.run(keys.gate, options, (link) => {
    const head = [session, ticket?.series ?? "", ticket?.number ?? 0, link.token, link.promotion, json];
    const ahead = sendFirst?.(link);
    const evaluation = link.evaluate(script, [keys.gate], [...head, ...envelopes]);
    return sendFirst ? Promise.all([ahead, evaluation]).then((replies) => replies[1]) : evaluation;
  });
  const [result, batches, attachments] = reply as [Buffer, Buffer[][], Buffer[]];
  return { result: JSON.parse(result.toString()), batches, attachments };
}
