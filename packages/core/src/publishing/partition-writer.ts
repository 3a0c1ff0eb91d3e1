import { setTimeout as sleep } from "node:timers/promises";
import { asWarrenError, hasCode, WarrenError } from "@warrenmq/base";
import type { Link, RedisClient } from "@warrenmq/redis";
import type { CatalogGuard } from "../catalog/catalog.js";
import { scripts } from "../generated/scripts.js";
import type { PartitionKeys } from "../keys.js";
import type { Destination } from "../model/definitions.js";
import type { Inbox } from "../partitions/inbox.js";
import type { Partition } from "../partitions/partition.js";
import type { Partitions } from "../partitions/partitions.js";
import { CallSeries, type PartitionCallOptions } from "../queues/call.js";
import { type Exception, OperationError, stillRepairing } from "../queues/operations.js";
import { Backlog } from "./backlog.js";
import type { Publication, PublishOutcome } from "./publication.js";
import { type EncodedBatch, PublishBatch } from "./publish-batch.js";

/** A staged body is adopted by the call right behind it. It expires in case that never runs. */
const STAGED_BODY_LIFE_MS = 30_000;
const ROOM_CHECK_MS = 100;
const SHORTEST_CALL_MS = 1000;

type Batch = PublishBatch<Publication>;

/** What became of a batch's targets, by their place in it. One that is not listed has stored all of its messages. */
type Exceptions = Record<number, Exception | { status?: undefined; refused: number[] }>;

/** What lua/functions/publish.lua answers. */
interface PublishResult {
  readonly outdated?: true;
  readonly missingBody?: true;
  readonly exceptions?: Exceptions;
}

/** With "full" or "again", nothing was stored. */
type BatchOutcome = Exceptions | WarrenError | "full" | "again";

const NO_EXCEPTIONS: Exceptions = {};

/** Stores messages in one partition, in order, with one batch in flight. */
export class PartitionWriter {
  private readonly backlog = new Backlog();
  private readonly series = new CallSeries();
  private isRunning = false;

  constructor(
    private readonly redis: RedisClient,
    private readonly keys: PartitionKeys,
    private readonly inbox: Inbox,
  ) {}

  add(publication: Publication, queue: Destination): void {
    publication.expectOneMore();
    this.backlog.add(publication, queue);
    if (this.isRunning) return;
    this.isRunning = true;
    // Messages are routed in a synchronous loop, which this lets finish.
    queueMicrotask(() => void this.run());
  }

  /**
   * Stores a batch now, if the catalog is still as `guard` says. Resolves to false, having done nothing, if it is not,
   * or if the batch would have to wait.
   */
  async storeGuarded(batch: Batch, deadline: number, guard: CatalogGuard): Promise<boolean> {
    if (this.isRunning) return false;
    this.isRunning = true;
    const outcome = await this.store(batch, deadline, guard);
    const isTaken = typeof outcome !== "string";
    if (isTaken) {
      for (const { messages } of batch.targets) for (const publication of messages) publication.expectOneMore();
      this.holdBack(batch, outcome);
      report(batch, outcome);
    }
    void this.run();
    return isTaken;
  }

  private async run(): Promise<void> {
    let announce: (() => void) | undefined;
    for (let { first } = this.backlog; first; first = this.backlog.first) {
      const batch = new PublishBatch<Publication>();
      this.backlog.take(batch);
      const storing = this.store(batch, first.deadline);
      // Behind the microtask that writes to the socket, so that Redis has this batch during the last one's callbacks.
      if (announce) queueMicrotask(announce);
      const outcome = await storing;
      this.holdBack(batch, outcome);
      announce = typeof outcome === "string" ? undefined : () => report(batch, outcome);
      if (outcome === "full") await this.waitForRoom();
    }
    this.isRunning = false;
    announce?.();
  }

  private async store(batch: Batch, deadline: number, guard?: CatalogGuard): Promise<BatchOutcome> {
    let wasRetried = false;
    try {
      const hasRoom = this.redis.hasRoom(this.keys.gate, batch.bytes);
      if (hasRoom !== true && !(await hasRoom)) return "full";
      const { request, options } = this.prepare(batch, guard, () => {
        wasRetried = true;
      });
      for (;;) {
        options.timeoutMs = Math.max(deadline - performance.now(), SHORTEST_CALL_MS);
        try {
          const result = await this.inbox.call<PublishResult>(scripts.publish, request, options);
          return result.outdated || result.missingBody ? "again" : (result.exceptions ?? NO_EXCEPTIONS);
        } catch (error) {
          if (!hasCode(error, "blocked")) throw error;
          if (!wasRetried) return "full";
          // An earlier attempt may have run, so only this very batch can be sent again.
          if (performance.now() >= deadline) return new WarrenError("outcome_unknown", error.message, { cause: error });
          await sleep(ROOM_CHECK_MS);
        }
      }
    } catch (cause) {
      return asWarrenError(cause);
    }
  }

  private prepare(batch: Batch, guard: CatalogGuard | undefined, onRetry: () => void): Call {
    let hasTokens = false;
    for (const { messages } of batch.targets) hasTokens ||= messages.some(({ once }) => once !== undefined);
    const { targets, envelopes, positions, staged } = batch.encode(this.keys, !hasTokens);
    const bodies = staged && Array.from(staged.values(), ({ position, key, uses }) => ({ position, key, uses }));
    const once = hasTokens ? Object.fromEntries(Array.from(positions, ([{ once }, at]) => [at, once])) : undefined;
    const sendFirst = staged && ((link: Link) => stageBodies(link, staged));
    return {
      request: { targets, guard, bodies, once },
      options: { durable: true, timeoutMs: 0, ticket: this.series.next(), envelopes, sendFirst, onRetry },
    };
  }

  /** Puts back what was not stored and can be sent again, and fails what has waited for too long. */
  private holdBack(batch: Batch, outcome: BatchOutcome): void {
    if (typeof outcome === "string") {
      this.backlog.putBack(batch.targets);
    } else if (outcome instanceof WarrenError) {
      const isClosed = outcome.code === "closed";
      const reason = "Redis could not be reached before the publish deadline";
      const error = isClosed ? outcome : new WarrenError("unavailable", reason, { cause: outcome });
      this.giveUp(error, ({ deadline }) => isClosed || deadline <= performance.now());
    } else if (outcome !== NO_EXCEPTIONS) {
      const repairing = [...batch.targets].filter((_, index) => outcome[index]?.status === "repairing");
      if (repairing.length === 0) return;
      this.backlog.putBack(repairing);
      this.giveUp(stillRepairing(), ({ deadline }) => deadline <= performance.now());
    }
  }

  private async waitForRoom(): Promise<void> {
    do {
      await sleep(ROOM_CHECK_MS);
      const now = performance.now();
      const reason =
        this.redis.alarms().find(({ type }) => type === "memory" || type === "disk")?.message ?? "Redis is full";
      this.giveUp(new WarrenError("blocked", reason), (publication) => {
        const { origin } = publication;
        if (origin.waitsForRoom) publication.deadline = now + origin.timeoutMs;
        return origin.isAborted || publication.deadline <= now;
      });
    } while (this.backlog.first && !(await this.redis.hasRoom(this.keys.gate, 0)));
  }

  private giveUp(error: WarrenError, isOver: (publication: Publication) => boolean): void {
    for (const publication of this.backlog.remove(isOver)) publication.report(error);
  }
}

/** Gives the writer for a queue's partition. Each is made on first use. */
export function createWriters(redis: RedisClient, partitions: Partitions): (queue: Destination) => PartitionWriter {
  const writers = new Map<Partition, PartitionWriter>();
  const create = ({ keys, inbox }: Partition): PartitionWriter => new PartitionWriter(redis, keys, inbox);
  return ({ id }) => writers.getOrInsertComputed(partitions.of(id), create);
}

interface Call {
  readonly request: object;
  readonly options: PartitionCallOptions;
}

/** Tells the publishers. Messages for a queue that is being repaired are back in the backlog, and hear later. */
function report(batch: Batch, outcome: Exceptions | WarrenError): void {
  let place = 0;
  for (const { messages } of batch.targets) {
    const exception = outcome instanceof WarrenError ? undefined : outcome[place++];
    let shared: PublishOutcome = outcome instanceof WarrenError ? outcome : "stored";
    if (exception?.status === "repairing") continue;
    if (exception?.status === "no_queue") shared = "unroutable";
    if (exception?.status === "failed") shared = new OperationError(exception);
    const refused = exception && !exception.status ? new Set(exception.refused) : undefined;
    for (let index = 0; index < messages.length; index++) {
      (messages[index] as Publication).report(refused?.has(index) ? "rejected" : shared);
    }
  }
}

/** Redis reads one large value in each turn of its loop, so outside a transaction each would get its own fsync. */
function stageBodies(link: Link, staged: NonNullable<EncodedBatch<Publication>["staged"]>): Promise<unknown> {
  return Promise.all([
    link.command("MULTI", []),
    ...staged.values().map(({ key, body }) => link.command("SET", [key, body, "PX", STAGED_BODY_LIFE_MS])),
    link.command("EXEC", []),
  ]);
}
