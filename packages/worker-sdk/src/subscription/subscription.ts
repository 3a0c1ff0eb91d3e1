import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, type Logger, WarrenError } from "@warrenmq/base";
import type { DeliveryBatch, QueueDefinition, QueueLocation, QueueSettings, Verdict, Vhost } from "@warrenmq/core";
import { DeliveryBuffer } from "./delivery-buffer.js";
import type { Delivery, Ending, SubscriptionOptions } from "./options.js";
import type { ReadAhead } from "./read-ahead/read-ahead.js";
import { readAheadFor, returnReadAhead } from "./read-ahead/setup.js";
import { Registration } from "./registration.js";
import { resync } from "./resync.js";

const RETRY_MS = 200;
const RELEASE: Verdict = { verdict: "release" };

interface Task {
  run(): Promise<void>;
  reject(error: unknown): void;
}

/**
 * One consumer of one queue: the loop that the SDK and the gateway share. It rides out reconnects and failovers by
 * itself. A delivery that was lost on the way comes again, and settling the lost one changes nothing.
 */
export class Subscription {
  readonly queue: QueueDefinition;
  private readonly registration: Registration;
  private readonly buffer: DeliveryBuffer;
  private readonly readAhead: ReadAhead | undefined;
  private readonly logger: Logger;
  private readonly tasks: Task[] = [];
  private readonly pulled: Delivery[] = [];
  private isRunning = false;
  private isCancelled = false;
  private cancelling: Promise<void> | undefined;
  private isQueueGone = false;
  private hasOpened = false;

  private constructor(
    private readonly vhost: Vhost,
    { definition, partition }: QueueLocation,
    private readonly options: SubscriptionOptions,
  ) {
    this.queue = definition;
    this.logger = vhost.logger;
    this.registration = new Registration(partition.inbox, definition.id, options, {
      onBatch: (batch) => this.onBatch(batch),
      onWork: () => this.wake(),
      onSettled: (terms) => this.readAhead?.onAnswer(terms),
      onQueueGone: () => this.end({ reason: "deleted" }),
      bufferedCost: () => this.buffer.bufferedCost,
    });
    const { tracker } = this.registration;
    const { sink } = options;
    this.buffer = new DeliveryBuffer({
      admit: (delivery) => !this.readAhead || !tracker.holds(delivery) || this.readAhead.admit(delivery),
      deliver: (delivery) =>
        !tracker.holds(delivery) || (sink ? sink.deliver(delivery) : this.pulled.push(delivery) > 0),
      readBody: (key, bytes) => partition.bodies.read(key, bytes),
      onVanished: (delivery) => {
        if (tracker.disown(delivery)) this.registration.onDisrupted();
      },
      onConsumed: (cost) => this.registration.free(cost),
    });
    this.readAhead = readAheadFor(vhost, { definition, partition }, options, {
      registration: this.registration,
      buffer: this.buffer,
      releaseBuffer: () => this.releaseBuffer(),
      flush: () => this.flush(),
    });
  }

  /** The sink hears nothing until the caller has called `resume`. */
  static async open(vhost: Vhost, options: SubscriptionOptions): Promise<Subscription> {
    const subscription = new Subscription(vhost, await vhost.queues.locate(options.queue, options.connection), options);
    await subscription.start();
    return subscription;
  }

  /** Deliveries received and not settled, including those that the sink has not taken yet. */
  get unsettled(): number {
    return this.registration.tracker.heldCount;
  }

  get queueSettings(): QueueSettings {
    return this.vhost.definitions.settingsOf(this.queue);
  }

  /** It has been closed, has been cancelled and has settled everything, or the broker has ended it. */
  get isOver(): boolean {
    return this.registration.state === "over";
  }

  /** False once the delivery is settled, or has been taken from this subscription. */
  holds(delivery: Delivery): boolean {
    return this.registration.tracker.holds(delivery);
  }

  ack(delivery: Delivery): void {
    this.settle(delivery, undefined);
  }

  /** Without a verdict, acks. */
  settle(delivery: Delivery, verdict: Verdict | undefined): void {
    if (!this.registration.tracker.settle(delivery, verdict)) return;
    this.readAhead?.onSettled(delivery, verdict);
    this.wake();
  }

  /** Starts deliveries to the sink, at first and after it has pushed back. */
  resume(): void {
    this.buffer.resume();
  }

  /** In force once a later `flush` resolves. */
  setPrefetch(prefetch: number): void {
    if (this.isCancelled || prefetch === this.registration.prefetch) return;
    this.registration.prefetch = prefetch;
    this.readAhead?.handBack();
    this.registration.onPoll();
  }

  /** Records that only this delivery is being handled, so that it is the one to blame if the process dies. */
  isolate(delivery: Delivery | undefined): Promise<void> {
    this.registration.isolated = delivery?.ref;
    this.registration.hasNews = true;
    return this.flush();
  }

  /** Shows Redis that this process is not blocked, and brings `queueSettings` up to date. */
  async renew(): Promise<void> {
    this.registration.hasNews = true;
    await Promise.all([this.flush(), this.vhost.refresh()]);
  }

  /** Resolves once Redis has every settlement made so far, and all that it had sent by then has reached the buffer. */
  flush(): Promise<void> {
    return this.whenInStep(() => this.catchUp());
  }

  /** The next ready message and the count left behind it, for a subscription without a sink. */
  async get(): Promise<{ delivery: Delivery; ready: number } | undefined> {
    await returnReadAhead(this.vhost, this.queue.name);
    for (;;) {
      const result = await this.whenInStep(async () => {
        const pull = this.isOver ? undefined : await this.registration.ask("pull");
        await this.catchUp();
        return pull;
      });
      const delivery = this.pulled.shift();
      if (delivery) return { delivery, ready: result?.ready ?? 0 };
      if (this.isQueueGone) throw await this.vhost.queues.gone(this.queue);
      if (this.isOver) throw new WarrenError("closed", `The subscription to queue '${this.queue.name}' has ended`);
      if (result?.outcome === "empty") return undefined;
    }
  }

  /**
   * Stops deliveries at once, and hands back those that the sink has not seen. The others can still be settled, and
   * the subscription closes itself after the last of them.
   */
  cancel(): Promise<void> {
    this.cancelling ??= this.stopConsuming();
    return this.cancelling;
  }

  /** Cancels, sends the settlements made so far, and returns what is left to the queue, flagged redelivered. */
  async close(): Promise<void> {
    try {
      // With no cancel in between, what was held is back in its place before a successor is dealt anything.
      await (this.cancelling ?? this.stopDeliveries());
      await this.whenInStep(() => this.registration.leave());
      await this.forgetDeletedQueue();
    } finally {
      this.registration.forget("over");
    }
  }

  private async start(): Promise<void> {
    if (this.options.sink) this.buffer.pause();
    this.isRunning = true;
    try {
      if (await this.registration.join()) {
        const resource = this.vhost.definitions.describe("queue", this.queue.name);
        throw new WarrenError("access_refused", `${resource} in exclusive use`);
      }
      if (this.isQueueGone) throw await this.vhost.queues.gone(this.queue);
    } catch (error) {
      this.registration.forget("over");
      throw error;
    }
    this.hasOpened = true;
    this.isRunning = false;
    this.wake();
  }

  /** Whatever was on its way is handed back too, by the next call. */
  private async stopDeliveries(): Promise<void> {
    this.setPrefetch(0);
    this.isCancelled = true;
    this.releaseBuffer();
    await this.readAhead?.stop();
    await this.flush();
  }

  private releaseBuffer(): void {
    for (const delivery of this.buffer.clear()) this.settle(delivery, RELEASE);
  }

  private async stopConsuming(): Promise<void> {
    const { registration } = this;
    await this.stopDeliveries();
    for (let isDone = !this.options.sink; !isDone && !this.isOver; ) {
      await this.whenInStep(async () => {
        const result = this.isOver ? undefined : await registration.ask("cancel");
        if (result?.closed) registration.forget("over");
        isDone = result !== undefined;
      });
    }
    await this.forgetDeletedQueue();
  }

  /** An auto-delete queue must be gone from the definitions too by the time its last cancel returns. */
  private async forgetDeletedQueue(): Promise<void> {
    if (this.isQueueGone && this.queue.autoDelete) await this.vhost.queues.forget(this.queue);
  }

  private async catchUp(): Promise<void> {
    await this.registration.caughtUp();
    await this.buffer.fetched();
  }

  private onBatch(batch: DeliveryBatch): void {
    const { ended, timeoutMs = 0 } = batch.head;
    if (ended) {
      this.end(ended === "timeout" ? { reason: ended, timeoutMs } : { reason: ended });
    } else if (this.isCancelled) {
      for (const delivery of batch.deliveries) this.settle(delivery, RELEASE);
    } else {
      this.buffer.push(batch);
    }
  }

  private end(ending: Ending): void {
    this.isQueueGone ||= ending.reason === "deleted";
    if (this.isOver) return;
    this.registration.forget("over");
    this.buffer.clear();
    if (this.hasOpened && (!this.isCancelled || ending.reason === "timeout"))
      (this.options.sink ?? this.options).ended?.(ending);
  }

  /** Runs `work` in its turn, after Redis has the settlements made so far. */
  private whenInStep<Result>(work: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.tasks.push({ run: async () => resolve(await work()), reject });
      this.wake();
    });
  }

  private wake(): void {
    if (this.isRunning || !this.hasWork) return;
    this.isRunning = true;
    void this.run();
  }

  private get hasWork(): boolean {
    const { state, hasNews, hasSettlementsDue } = this.registration;
    return this.tasks.length > 0 || (state !== "over" && (state !== "in_step" || hasNews || hasSettlementsDue));
  }

  private async run(): Promise<void> {
    while (this.hasWork) {
      const task = this.tasks.shift();
      try {
        await this.getInStep();
        if (task) await task.run();
        else if (this.isSpent) await this.registration.leave();
      } catch (error) {
        for (const failed of [task, ...this.tasks.splice(0)]) failed?.reject(error);
        await this.recover(error);
      }
    }
    this.isRunning = false;
  }

  private get isSpent(): boolean {
    return this.isCancelled && this.unsettled === 0 && this.registration.tracker.callsNeeded === 0;
  }

  private async getInStep(): Promise<void> {
    const { registration } = this;
    const callsNeeded = (): number => Math.max(registration.tracker.callsNeeded, Number(registration.hasNews));
    for (let calls = callsNeeded(); !this.isOver && (calls > 0 || registration.state !== "in_step"); ) {
      if (registration.state === "in_step") {
        await registration.settle();
        calls--;
        continue;
      }
      if (registration.state === "stale") await resync(registration);
      else if (this.isCancelled) registration.forget("over");
      // Its own former self may not have been cleared away yet.
      else if (await registration.join()) await sleep(RETRY_MS);
      calls = callsNeeded();
    }
  }

  private async recover(error: unknown): Promise<void> {
    if (hasCode(error, "closed")) {
      this.registration.forget("over");
      return;
    }
    this.logger.warn({ err: error, queue: this.queue.name }, "A consumer cannot reach Redis, and keeps trying");
    this.registration.onDisrupted();
    await sleep(RETRY_MS);
  }
}
