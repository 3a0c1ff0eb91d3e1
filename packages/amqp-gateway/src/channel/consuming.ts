import { tableToJson } from "@warrenmq/admin";
import { randomToken } from "@warrenmq/base";
import { REPLY_TO } from "@warrenmq/core";
import { AmqpError, type Method } from "@warrenmq/wire";
import { type Ending, type Sink, Subscription } from "@warrenmq/worker-sdk/subscription";
import { Consumer } from "./consumer.js";
import { readConsumerArguments } from "./consumer-arguments.js";
import type { ChannelContext } from "./context.js";
import { DirectReplies } from "./direct-replies.js";
import { Getters } from "./getters.js";
import { SharedCredit } from "./shared-credit.js";
import { type Source, timedOut } from "./source.js";
import { Unacked } from "./unacked.js";

const UNLIMITED = Number.POSITIVE_INFINITY;

/** A channel's messages on their way out: its consumers, their prefetch limits and what they hold. */
export class Consuming {
  readonly deliveries = new Unacked();
  readonly credit = new SharedCredit();
  readonly getters: Getters;
  readonly replies: DirectReplies;
  readonly consumers = new Map<string, Consumer>();
  /** For consumers yet to start. */
  prefetch: number = UNLIMITED;
  /** Cancelled consumers that may still hold deliveries. */
  private cancelled: Consumer[] = [];
  private readonly unflushed: Source[] = [];

  constructor(private readonly channel: ChannelContext) {
    this.getters = new Getters(channel, this.deliveries, this.unflushed);
    this.replies = new DirectReplies(channel, this.deliveries);
  }

  qos({ prefetchSize, prefetchCount, global }: Method<"basic.qos">): void {
    if (prefetchSize !== 0) throw new AmqpError("NOT_IMPLEMENTED", `prefetch_size!=0 (${prefetchSize})`);
    const count = prefetchCount || UNLIMITED;
    if (!global) this.prefetch = count;
    // Celery raises its running consumers' limit this way unless the server is called RabbitMQ, and stalls otherwise.
    if (!global && this.channel.client.product === "py-amqp") {
      for (const claimant of this.credit.claimants) if (!claimant.noAck) claimant.prefetch = count;
    }
    this.credit.setLimit(global ? count : UNLIMITED);
  }

  async consume(queue: string, method: Method<"basic.consume">): Promise<void> {
    const { channel, consumers, replies } = this;
    const tag = method.consumerTag || `amq.ctag-${randomToken(16)}`;
    if (consumers.has(tag) || replies.tag === tag) {
      throw new AmqpError("NOT_ALLOWED", `attempt to reuse consumer tag '${tag}'`);
    }
    const limit = channel.client.limits.maxConsumersPerChannel;
    if (consumers.size >= limit)
      throw new AmqpError("NOT_ALLOWED", `reached maximum (${limit}) of consumers per channel`);

    const consumer = await (queue === REPLY_TO ? replies.start(tag, method.noAck) : this.subscribe(queue, tag, method));
    if (!method.noWait) channel.send({ name: "basic.consume-ok", consumerTag: tag });
    if (!consumer) return;
    consumers.set(tag, consumer);
    this.credit.add(consumer);
    if (consumer.subscription.isOver) this.onEnded(tag, consumer, { reason: "deleted" });
    else if (!channel.client.socket.congested) consumer.subscription.resume();
  }

  async cancel(tag: string): Promise<void> {
    if (this.replies.tag === tag) this.replies.stop();
    const consumer = this.consumers.get(tag);
    if (!consumer) return;
    this.remove(tag, consumer);
    this.cancelled = this.cancelled.filter(({ subscription }) => !subscription.isOver);
    this.cancelled.push(consumer);
    await consumer.subscription.cancel();
  }

  /** Lets deliveries flow again after the socket was congested. */
  resume(): void {
    for (const [tag, consumer] of [...this.consumers]) {
      if (this.channel.client.socket.congested) return;
      // It goes to the back, so that one busy consumer cannot keep the socket to itself.
      this.consumers.delete(tag);
      this.consumers.set(tag, consumer);
      consumer.subscription.resume();
    }
  }

  /** Throws if a consumer's queue is one that the user may no longer read. */
  checkAccess(): void {
    const { access } = this.channel.client;
    for (const { subscription } of this.consumers.values()) access.check("read", "queue", subscription.queue.name);
  }

  /** Resolves once Redis has every settlement so far. */
  async flush(): Promise<void> {
    await Promise.all(this.unflushed.splice(0).map((source) => source.flush()));
  }

  /** Stops all deliveries at once, and returns the unsettled ones to their queues. */
  async close(): Promise<void> {
    const sources = [...this.consumers.values(), ...this.cancelled.splice(0), ...this.getters.byQueue.values()];
    for (const [tag, consumer] of this.consumers) this.remove(tag, consumer);
    this.getters.byQueue.clear();
    this.replies.stop();
    await Promise.all(sources.map(({ subscription }) => subscription.close()));
  }

  private async subscribe(queue: string, tag: string, method: Method<"basic.consume">): Promise<Consumer> {
    const { channel, deliveries, credit, unflushed } = this;
    const { vhost, access, id } = channel.client;
    const { noAck, exclusive } = method;
    access.check("read", "queue", queue);
    const prefetch = noAck ? UNLIMITED : this.prefetch;
    let consumer: Consumer | undefined;
    const sink: Sink = {
      deliver: (delivery) => (consumer as Consumer).deliver(delivery),
      ended: (ending) => consumer && this.onEnded(tag, consumer, ending),
    };
    const subscription = await Subscription.open(vhost, {
      ...readConsumerArguments(method.arguments, vhost.definitions.describe("queue", queue)),
      queue,
      connection: id,
      sink,
      exclusive,
      prefetch: Math.max(0, Math.min(prefetch, credit.free)),
      readAhead: noAck ? undefined : "unwatched",
      labels: { channel: channel.name, consumerTag: tag, noAck, arguments: tableToJson(method.arguments) },
    });
    consumer = new Consumer(subscription, { tag, noAck, prefetch, channel, deliveries, credit, unflushed });
    return consumer;
  }

  private onEnded(tag: string, consumer: Consumer, ending: Ending): void {
    const { channel } = this;
    if (ending.reason === "timeout") {
      channel.fail(timedOut(channel.number, ending.timeoutMs));
    } else if (this.consumers.get(tag) === consumer) {
      this.remove(tag, consumer);
      if (channel.client.isOpen && channel.client.supports("consumer_cancel_notify")) {
        channel.send({ name: "basic.cancel", consumerTag: tag, noWait: true });
      }
    }
  }

  private remove(tag: string, consumer: Consumer): void {
    this.consumers.delete(tag);
    this.credit.remove(consumer);
  }
}
