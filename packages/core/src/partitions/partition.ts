import type { Logger } from "@warrenmq/base";
import type { RedisClient, RunOptions, Script } from "@warrenmq/redis";
import { Batcher } from "../batcher.js";
import { scripts } from "../generated/scripts.js";
import { PartitionKeys } from "../keys.js";
import type { AdminOperations } from "../queues/admin-operations.js";
import { CallSeries, callPartition, type PartitionCallOptions, type Reply } from "../queues/call.js";
import type { InspectOperations, PeekOperations } from "../queues/inspect-operations.js";
import { type AnyRequest, perform, type RequestOf, type ResultOf } from "../queues/operations.js";
import type { UpkeepOperations } from "../queues/upkeep-operations.js";
import type { Session } from "../session/session.js";
import { BodyReader } from "./body-reader.js";
import { Inbox } from "./inbox.js";

const ADMIN_BATCH = 100;
const INSPECT_BATCH = 200;

/** One hash tag's worth of queues, and this process's ways of calling it. */
export class Partition {
  readonly keys: PartitionKeys;
  readonly inbox: Inbox;
  readonly bodies: BodyReader;
  private readonly adminSeries = new CallSeries();

  private readonly adminCalls = new Batcher<AnyRequest<AdminOperations>, unknown>(ADMIN_BATCH, async (requests) => {
    const options = { durable: true, ticket: this.adminSeries.next() };
    return (await this.call<unknown[]>(scripts.admin, requests, options)).result;
  });

  private readonly inspections = new Batcher<AnyRequest<InspectOperations>, unknown>(
    INSPECT_BATCH,
    async (requests) => (await this.call<unknown[]>(scripts.inspect, requests, {})).result,
  );

  constructor(
    readonly index: number,
    tag: string,
    private readonly redis: RedisClient,
    session: Session,
    logger: Logger,
  ) {
    this.keys = new PartitionKeys(tag);
    this.bodies = new BodyReader(redis);
    this.inbox = new Inbox(redis, this.keys, session, logger);
  }

  call<Result>(script: Script, request: unknown, options: PartitionCallOptions): Promise<Reply<Result>> {
    return callPartition(this.redis, this.keys, script, request, options);
  }

  /** Runs once, and is on disk and replicated when it returns. */
  administer<Name extends keyof AdminOperations>(
    request: RequestOf<AdminOperations, Name>,
  ): Promise<ResultOf<AdminOperations, Name>> {
    const ask = (): Promise<unknown> => this.adminCalls.add(request as AnyRequest<AdminOperations>);
    return perform(ask) as Promise<ResultOf<AdminOperations, Name>>;
  }

  inspect<Name extends keyof InspectOperations>(
    request: RequestOf<InspectOperations, Name>,
  ): Promise<ResultOf<InspectOperations, Name>> {
    const ask = (): Promise<unknown> => this.inspections.add(request as AnyRequest<InspectOperations>);
    return perform(ask) as Promise<ResultOf<InspectOperations, Name>>;
  }

  peek(request: AnyRequest<PeekOperations>): Promise<Reply<ResultOf<PeekOperations, "peek">>> {
    return this.callOne(scripts.inspect, request, {});
  }

  upkeep<Name extends keyof UpkeepOperations>(
    request: RequestOf<UpkeepOperations, Name>,
    options: RunOptions = {},
  ): Promise<Reply<ResultOf<UpkeepOperations, Name>>> {
    return this.callOne(scripts.upkeep, request, options);
  }

  private async callOne<Result>(
    script: Script,
    request: unknown,
    options: PartitionCallOptions,
  ): Promise<Reply<Result>> {
    const ask = (): Promise<Reply<[Result]>> => this.call(script, [request], options);
    const reply = await perform(ask, ({ result }) => result[0]);
    return { ...reply, result: reply.result[0] };
  }
}
