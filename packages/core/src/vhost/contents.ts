import { WarrenError } from "@warrenmq/base";
import type { QueueDefinition } from "../model/definitions.js";
import type { Partitions } from "../partitions/partitions.js";
import type { Horizon } from "../queues/admin-operations.js";
import { QueuedMessage } from "../queues/delivery-batch.js";
import {
  type PeekPage,
  type PeekPosition,
  parseStatistics,
  type QueueStatistics,
  type Repair,
  type StoredConsumer,
} from "../queues/inspect-operations.js";
import { OperationError } from "../queues/operations.js";
import type { Queues } from "./queues.js";
import { Transfer, type TransferOptions, type TransferResult, type TransferTools } from "./transfer.js";

const PEEK_PAGE = 100;
const CONSUMER_PAGE = 500;

export interface ConsumerState extends Omit<StoredConsumer, "info"> {
  /** As given when subscribing. */
  readonly labels: Readonly<Record<string, unknown>>;
}

export interface PeekedMessage {
  readonly message: QueuedMessage;
  readonly state: "ready" | "key_blocked" | "retrying" | "delayed";
  /** For a retrying or delayed message, in milliseconds since 1970. */
  readonly dueAt?: number;
}

/** How a check found a queue. With a `mismatch`, the check has had it repaired, unless that met a `failure`. */
export interface QueueHealth {
  readonly mismatch?: string;
  readonly lastRepair?: Repair;
  readonly failure?: string;
}

const STATES: Record<NonNullable<PeekPage["messages"]>[number]["holder"], PeekedMessage["state"]> = {
  fresh: "ready",
  returned: "ready",
  blocked: "key_blocked",
  waiting: "retrying",
  delayed: "delayed",
};

/** Counts, shows, moves and removes what a vhost's queues hold. */
export class Contents {
  private readonly queues: Queues;
  private readonly partitions: Partitions;

  constructor(private readonly tools: TransferTools) {
    this.queues = tools.queues;
    this.partitions = tools.partitions;
  }

  /** Exact and current; undefined if the queue is gone. Calls made together are batched. */
  async statistics(queue: QueueDefinition): Promise<QueueStatistics | undefined> {
    const line = await this.partitions.of(queue.id).inspect({ op: "statistics", queue: queue.id });
    return typeof line === "string" ? parseStatistics(line) : undefined;
  }

  /** Compares the queue's counters with what it holds, and repairs it if they differ. Undefined if it is gone. */
  async check(queue: QueueDefinition): Promise<QueueHealth | undefined> {
    const request = { op: "check", queue: queue.id } as const;
    const partition = this.partitions.of(queue.id);
    const verdicts: QueueHealth[] = [];
    // A check that finds fault, or fails, starts a repair. The next waits for that, and shows whether it helped.
    do {
      const verdict = await partition.inspect(request).catch((error: Error) => {
        if (error instanceof OperationError) return { mismatch: error.message };
        throw error;
      });
      if ("status" in verdict && verdict.status) return undefined;
      verdicts.push(verdict);
    } while (verdicts.length === 1 && verdicts[0]?.mismatch);
    const [first, second] = verdicts;
    return { mismatch: first?.mismatch, lastRepair: verdicts.at(-1)?.lastRepair, failure: second?.mismatch };
  }

  /** In order of arrival. Calls made together are batched. */
  async consumers(queue: QueueDefinition): Promise<ConsumerState[]> {
    const consumers: ConsumerState[] = [];
    for (let offset = 0; consumers.length === offset; offset += CONSUMER_PAGE) {
      const request = { op: "consumers", queue: queue.id, offset, count: CONSUMER_PAGE } as const;
      const page = await this.partitions.of(queue.id).inspect(request);
      for (const { info, ...consumer } of (page.status ? undefined : page.consumers) ?? []) {
        consumers.push({ ...consumer, labels: JSON.parse(info) });
      }
    }
    return consumers;
  }

  /** Removes every message that no consumer holds, delayed and retrying ones too, and returns how many. */
  async purge(name: string, connection?: string): Promise<number> {
    const { definition, partition } = await this.queues.locate(name, connection);
    let count = 0;
    let horizon: Horizon | undefined;
    do {
      const result = await partition.administer({ op: "purge", queue: definition.id, horizon });
      if (result.status !== "ok") throw await this.queues.gone(definition);
      count += result.count;
      horizon = result.horizon;
    } while (horizon);
    return count;
  }

  /** Removes the delayed messages that have this id, and returns how many. It looks through all the queue's. */
  async cancelDelayed(name: string, messageId: string): Promise<number> {
    const { definition, partition } = await this.queues.locate(name);
    let count = 0;
    for (let cursor: string | undefined = "0"; cursor !== undefined; ) {
      const page: { messageId: string; cursor: string } = { messageId, cursor };
      const result = await partition.administer({ op: "cancelDelayed", queue: definition.id, ...page });
      if (result.status !== "ok") throw await this.queues.gone(definition);
      count += result.count;
      cursor = result.cursor;
    }
    return count;
  }

  /** For tests: makes the queue's retrying and delayed messages due. The work is not paged. */
  async skipDelays({ id }: QueueDefinition): Promise<void> {
    await this.partitions.of(id).administer({ op: "skipDelays", queue: id });
  }

  /** For tests: whether a timer is due or a dead letter is on its way, in a partition that this process has used. */
  async isForwarding(): Promise<boolean> {
    const ticks = await Promise.all(
      Array.from(this.partitions.opened, (partition) => partition.upkeep({ op: "tick" })),
    );
    return ticks.some(({ result }) => result.outboxes?.includes("") || result.nextInMs === 0);
  }

  /** A paused queue takes messages and settlements, and delivers nothing. */
  async setPaused(name: string, paused: boolean): Promise<void> {
    const { definition, partition } = await this.queues.locate(name);
    const result = await partition.administer({ op: "pause", queue: definition.id, paused });
    if (result.status !== "ok") throw await this.queues.gone(definition);
  }

  /**
   * Yields up to `limit` of the messages that no consumer holds, without touching them: those that are ready or
   * retrying, or with `delayed` those that are not due yet, soonest first.
   */
  async *peek(name: string, options: { limit: number; delayed?: boolean }): AsyncGenerator<PeekedMessage> {
    const { definition, partition } = await this.queues.locate(name);
    let after: PeekPosition | undefined;
    for (let seen = 0; seen < options.limit; ) {
      const page = { queue: definition.id, count: Math.min(PEEK_PAGE, options.limit - seen), after };
      const { result, attachments } = await partition.peek({ op: options.delayed ? "peekDelayed" : "peek", ...page });
      if (result.status) throw await this.queues.gone(definition);
      if (!result.messages) return;
      for (const [index, { ref, holder, marks, position, dueAt }] of result.messages.entries()) {
        const message = new QueuedMessage(attachments[index] as Buffer, 0, ref, marks);
        if (message.isExternal)
          message.externalBody = await partition.bodies.read(result.bodyPrefix + ref, message.bodySize);
        after = position;
        seen++;
        if (message.isExternal && !message.externalBody) continue;
        yield { message, state: STATES[holder], dueAt: dueAt === undefined ? undefined : Number(dueAt) };
      }
    }
  }

  /** Removes one ready, retrying or delayed message, by the ref that `peek` shows. */
  async remove(name: string, ref: string): Promise<void> {
    const { definition, partition } = await this.queues.locate(name);
    const { status } = await partition.administer({ op: "remove", queue: definition.id, ref });
    if (status === "no_queue") throw await this.queues.gone(definition);
    if (status === "no_message") throw new WarrenError("not_found", `no message '${ref}' in queue '${name}'`);
    if (status === "already_due") {
      throw new WarrenError("not_found", `delayed message '${ref}' of queue '${name}' is already due or gone`);
    }
    if (status === "held") throw new WarrenError("precondition_failed", `message '${ref}' is held by a consumer`);
  }

  /** Moves ready messages to the end of another queue. */
  async move(name: string, target: string, options: TransferOptions = {}): Promise<TransferResult> {
    const { definition } = await this.queues.check(target);
    const facts = { reason: "moved", queue: definition.name } as const;
    return new Transfer(this.tools, await this.queues.locate(name), facts).run(options);
  }

  /** Sends dead letters back to the queues that they last died in. */
  async replay(name: string, options: TransferOptions = {}): Promise<TransferResult> {
    return new Transfer(this.tools, await this.queues.locate(name), { reason: "moved", replay: true }).run(options);
  }
}
