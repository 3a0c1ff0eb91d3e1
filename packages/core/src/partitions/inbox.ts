import { hasCode, type Logger, warnUnlessClosed } from "@warrenmq/base";
import type { Listening, RedisClient, Script } from "@warrenmq/redis";
import { Batcher } from "../batcher.js";
import { scripts } from "../generated/scripts.js";
import type { PartitionKeys } from "../keys.js";
import { CallSeries, callPartition, type PartitionCallOptions } from "../queues/call.js";
import type { ConsumerOperations } from "../queues/consumer-operations.js";
import { BatchAssembler, type DeliveryBatch, decodeBatch } from "../queues/delivery-batch.js";
import { type AnyRequest, perform, type RequestOf, type ResultOf } from "../queues/operations.js";
import type { Session } from "../session/session.js";
import type { StallWatch } from "../session/stall-watch.js";

type Request = AnyRequest<ConsumerOperations>;

/** A subscription, as its inbox sees it. */
export interface Receiver {
  onBatch(batch: DeliveryBatch): void;
  /** Batches may have been lost, or a failover may have undone some. */
  onDisrupted(): void;
  /** Time to call in, because nothing may be pushed or a last batch may have gone missing. */
  onPoll(): void;
  onSessionLost(): void;
}

const MOST_REQUESTS_PER_CALL = 100;
/** In acks. Settling any other way takes several commands. */
const HEAVIEST_CALL = 1500;
const POLL_WHILE_DEAF_MS = 200;
const POLL_MS = 30_000;

function weigh(request: Request): number {
  if (request.op === "pending") return 500;
  return request.op === "settle" ? 10 + request.ackCount + 5 * request.others.length : 20;
}

/** Where one partition's deliveries reach this process, and by which its subscriptions call back. */
export class Inbox {
  private readonly receivers = new Map<string, Receiver>();
  private readonly series = new CallSeries();
  private readonly calls = new Batcher<() => Request, unknown>(MOST_REQUESTS_PER_CALL, (builders) =>
    this.sendTogether(builders),
  );
  private sessionId: string | undefined;
  private channel: Listening | undefined;
  private pollTimer: NodeJS.Timeout | undefined;
  private isSweeping = false;

  constructor(
    private readonly redis: RedisClient,
    private readonly keys: PartitionKeys,
    private readonly session: Session,
    private readonly logger: Logger,
  ) {}

  /** Starts the process's session and listens, unless that is done. */
  async open(): Promise<void> {
    // The session can be lost at either wait.
    do {
      const sessionId = await this.session.start();
      if (this.sessionId !== sessionId) this.listen(sessionId);
      await this.channel?.ready;
    } while (this.sessionId === undefined);
  }

  register(subscriptionId: string, receiver: Receiver): void {
    this.receivers.set(subscriptionId, receiver);
  }

  unregister(subscriptionId: string): void {
    this.receivers.delete(subscriptionId);
  }

  watchForStall(watch: Omit<StallWatch, "partitionTag">): void {
    this.session.watchForStall({ ...watch, partitionTag: this.keys.tag });
  }

  /** The request is built at the last moment, so that it can carry all that has gathered by then. */
  send<Name extends keyof ConsumerOperations>(
    build: () => RequestOf<ConsumerOperations, Name>,
  ): Promise<ResultOf<ConsumerOperations, Name>> {
    let request: Request | undefined;
    const buildOnce = (): Request => (request ??= build() as unknown as Request);
    return perform(() => this.calls.add(buildOnce)) as Promise<ResultOf<ConsumerOperations, Name>>;
  }

  /** Makes a call whose reply brings this process's share of the deliveries that it causes. */
  async call<Result>(script: Script, request: unknown, options: PartitionCallOptions): Promise<Result> {
    let mayHaveLostBatches = false;
    const onRetry = (): void => {
      mayHaveLostBatches = true;
      options.onRetry?.();
    };
    try {
      const session = this.sessionId;
      const reply = await callPartition<Result>(this.redis, this.keys, script, request, {
        ...options,
        session,
        onRetry,
      });
      for (const parts of reply.batches) this.receive(decodeBatch(parts));
      return reply.result;
    } catch (error) {
      // It may have run, and made deliveries that its reply would have brought.
      mayHaveLostBatches ||= !hasCode(error, "blocked") && !hasCode(error, "closed");
      throw error;
    } finally {
      if (mayHaveLostBatches) this.disrupt();
    }
  }

  /** The session has ended, and with it every subscription. */
  reset(): void {
    this.close();
    for (const receiver of [...this.receivers.values()]) receiver.onSessionLost();
  }

  close(): void {
    clearTimeout(this.pollTimer);
    this.channel?.stop();
    this.channel = undefined;
    this.sessionId = undefined;
  }

  /** Ends subscriptions that Redis has and this process does not: a failover or an outage can undo a close. */
  sweep(): void {
    if (this.isSweeping || !this.sessionId) return;
    this.isSweeping = true;
    this.closeStrays()
      .catch(warnUnlessClosed(this.logger, "Could not look for stray subscriptions"))
      .finally(() => {
        this.isSweeping = false;
      });
  }

  private listen(sessionId: string): void {
    this.close();
    this.sessionId = sessionId;
    const assembler = new BatchAssembler();
    this.channel = this.redis.listen(this.keys.inboxChannel(sessionId), {
      onMessage: (message) => {
        const batch = assembler.add(message);
        if (batch) this.receive(batch);
      },
      onListening: () => this.disrupt(),
      onLost: () => this.schedulePoll(POLL_WHILE_DEAF_MS),
    });
    this.schedulePoll(POLL_WHILE_DEAF_MS);
  }

  private schedulePoll(delayMs: number): void {
    clearTimeout(this.pollTimer);
    this.pollTimer = setTimeout(() => {
      const isListening = this.channel?.listening;
      if (!isListening || delayMs !== POLL_WHILE_DEAF_MS) {
        for (const receiver of this.receivers.values()) receiver.onPoll();
        if (isListening) this.sweep();
      }
      // Spread out, so that partitions and processes that started together do not poll together.
      this.schedulePoll(isListening ? POLL_MS * (1 + Math.random()) : POLL_WHILE_DEAF_MS);
    }, delayMs).unref();
  }

  private receive(batch: DeliveryBatch): void {
    const receiver = this.receivers.get(batch.head.subscription);
    if (receiver && batch.head.stale) receiver.onDisrupted();
    else if (receiver) receiver.onBatch(batch);
    else if (batch.deliveries.length > 0 || batch.head.stale) this.sweep();
  }

  private disrupt(): void {
    for (const receiver of this.receivers.values()) receiver.onDisrupted();
    if (this.series.isUsed) this.sweep();
  }

  private async closeStrays(): Promise<void> {
    let cursor = "0";
    do {
      const page = await this.send<"holdings">(() => ({ op: "holdings", cursor }));
      const closing = (page.holdings ?? []).map((holding) => {
        const [queue, subscription] = holding.split("/") as [string, string];
        const isStray = subscription !== "" && !this.receivers.has(subscription);
        return isStray && this.send<"close">(() => ({ op: "close", queue, subscription }));
      });
      await Promise.all(closing);
      cursor = page.cursor;
    } while (cursor !== "0");
  }

  private sendTogether(builders: (() => Request)[]): Promise<unknown[]> {
    const requests: Request[] = [];
    let weight = 0;
    for (const build of builders) {
      const request = build();
      requests.push(request);
      weight += weigh(request);
      if (weight >= HEAVIEST_CALL) break;
    }
    return this.call(scripts.consume, requests, { ticket: this.series.next() });
  }
}
