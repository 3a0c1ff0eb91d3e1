import { randomToken } from "@warrenmq/base";
import type { Link, RedisClient, RunOptions, Script } from "@warrenmq/redis";
import type { PartitionKeys } from "../keys.js";
import { toLuaJson } from "./lua-json.js";

/** A series of calls, one in flight at a time, that Redis runs once each however often they are sent. */
export class Lane {
  /** Drawn on first use, since a process uses few of its partitions' lanes. */
  private id: string | undefined;
  private last = 0;

  next(): Ticket {
    this.id ??= randomToken();
    return { lane: this.id, sequence: ++this.last };
  }

  get isUsed(): boolean {
    return this.last > 0;
  }
}

export interface Ticket {
  readonly lane: string;
  readonly sequence: number;
}

export interface CallOptions extends RunOptions {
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
  readonly frames: Buffer[][];
  readonly attachments: Buffer[];
}

/** Calls a partition's script in the form that lua/lib/call.lua describes. */
export async function callPartition<Result>(
  redis: RedisClient,
  keys: PartitionKeys,
  script: Script,
  request: unknown,
  options: CallOptions,
): Promise<Reply<Result>> {
  const { ticket, session = "", envelopes = [], sendFirst } = options;
  const json = toLuaJson(request);
  const reply = await redis.run(keys.gate, options, async (link) => {
    const head = [session, ticket?.lane ?? "", ticket?.sequence ?? 0, link.token, link.promotion, json];
    const ahead = sendFirst?.(link);
    const evaluation = link.evaluate(script, [keys.gate], [...head, ...envelopes]);
    return sendFirst ? (await Promise.all([ahead, evaluation]))[1] : evaluation;
  });
  const [result, frames, attachments] = reply as [Buffer, Buffer[][], Buffer[]];
  return { result: JSON.parse(result.toString()), frames, attachments };
}
