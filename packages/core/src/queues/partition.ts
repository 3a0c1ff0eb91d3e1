import type { Logger } from "@warrenmq/base";
import type { RedisClient, RunOptions, Script } from "@warrenmq/redis";
import { Batcher } from "../batcher.js";
import { adminScript, inspectScript, upkeepScript } from "../generated/scripts.js";
import { PartitionKeys } from "../keys.js";
import { PublishLane } from "../publishing/publish-lane.js";
import type { Session } from "../session/session.js";
import type { AdminOperations } from "./admin-operations.js";
import { type CallOptions, callPartition, Lane, type Reply } from "./caller.js";
import { Inbox } from "./inbox.js";
import type { InspectOperations, PeekOperations } from "./inspect-operations.js";
import type { AnyRequest, RequestOf, ResultOf } from "./operations.js";
import type { UpkeepOperations } from "./upkeep-operations.js";

const ADMIN_BATCH = 100;
const INSPECT_BATCH = 200;

/** One hash tag's worth of queues, and this process's ways of calling it. */
export class Partition {
  readonly keys: PartitionKeys;
  readonly inbox: Inbox;
  readonly publishing: PublishLane;
  private readonly adminLane = new Lane();

  private readonly adminCalls = new Batcher<AnyRequest<AdminOperations>, unknown>(ADMIN_BATCH, async (requests) => {
    const options = { durable: true, ticket: this.adminLane.next() };
    return (await this.call<unknown[]>(adminScript, requests, options)).result;
  });

  private readonly inspections = new Batcher<AnyRequest<InspectOperations>, unknown>(
    INSPECT_BATCH,
    async (requests) => (await this.call<unknown[]>(inspectScript, requests, {})).result,
  );

  constructor(
    readonly index: number,
    tag: string,
    private readonly redis: RedisClient,
    session: Session,
    logger: Logger,
  ) {
    this.keys = new PartitionKeys(tag);
    this.inbox = new Inbox(redis, this.keys, session, logger);
    this.publishing = new PublishLane(redis, this.keys, this.inbox, new Lane());
  }

  /** A lane for one batch, which is stored once however many processes send it under this token. */
  publishingOnce(token: string): PublishLane {
    return new PublishLane(this.redis, this.keys, this.inbox, { next: () => ({ lane: token, sequence: 1 }) });
  }

  call<Result>(script: Script, request: unknown, options: CallOptions): Promise<Reply<Result>> {
    return callPartition(this.redis, this.keys, script, request, options);
  }

  /** Runs once, and is on disk and replicated when it returns. */
  administer<Name extends keyof AdminOperations>(
    request: RequestOf<AdminOperations, Name>,
  ): Promise<ResultOf<AdminOperations, Name>> {
    return this.adminCalls.add(request as AnyRequest<AdminOperations>) as Promise<ResultOf<AdminOperations, Name>>;
  }

  inspect<Name extends keyof InspectOperations>(
    request: RequestOf<InspectOperations, Name>,
  ): Promise<ResultOf<InspectOperations, Name>> {
    return this.inspections.add(request as AnyRequest<InspectOperations>) as Promise<ResultOf<InspectOperations, Name>>;
  }

  peek(request: AnyRequest<PeekOperations>): Promise<Reply<ResultOf<PeekOperations, "peek">>> {
    return this.callOne(inspectScript, request, {});
  }

  upkeep<Name extends keyof UpkeepOperations>(
    request: RequestOf<UpkeepOperations, Name>,
    options: RunOptions = {},
  ): Promise<Reply<ResultOf<UpkeepOperations, Name>>> {
    return this.callOne(upkeepScript, request, options);
  }

  /** Undefined if the message has left since its key was learned. */
  async readBody(key: string): Promise<Buffer | undefined> {
    return (await this.redis.run(key, {}, (link) => link.command("GET", [key]) as Promise<Buffer | null>)) ?? undefined;
  }

  private async callOne<Result>(script: Script, request: unknown, options: CallOptions): Promise<Reply<Result>> {
    const reply = await this.call<[Result]>(script, [request], options);
    return { ...reply, result: reply.result[0] };
  }
}
