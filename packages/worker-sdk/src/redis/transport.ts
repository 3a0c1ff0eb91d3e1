import { hostname } from "node:os";
import { reportClients } from "@warrenmq/admin";
import {
  borrowMemory,
  DEFAULT_RETRY,
  hasCode,
  type Logger,
  type QueueStatistics,
  randomToken,
  warnUnlessClosed,
} from "@warrenmq/base";
import {
  Broker,
  countUnheld,
  LARGEST_INLINE_BODY_BYTES,
  type Publisher,
  type QueueDefinition,
  type Vhost,
} from "@warrenmq/core";
import type { Alarm } from "@warrenmq/redis";
import { returnReadAhead, Subscription } from "../subscription/index.js";
import type {
  Confirmation,
  DeclaredBinding,
  RawMessage,
  SubscribeRequest,
  Transport,
  TransportOwner,
  TransportSubscription,
} from "../transport.js";
import { atMost } from "../waiting.js";
import { channelRow, connectionRow } from "./listing.js";
import { schedulesOf } from "./schedules.js";

interface RedisTransportOptions {
  readonly name: string;
  readonly vhost: string;
  readonly logger: Logger;
  readonly publishTimeoutMs?: number;
  readonly connectTimeoutMs?: number;
}

/** A queue's own retry policy comes before this one. */
const FALLBACK_RETRY = { ...DEFAULT_RETRY, isDefault: true };
const MOST_MESSAGES_SEARCHED = 10_000;

function withOwnBody(message: RawMessage): RawMessage {
  const body = borrowMemory(message.body.length);
  body.set(message.body);
  return { ...message, body };
}

/** Runs the engine in this process, straight on Redis. */
export class RedisTransport implements Transport {
  readonly id: string;
  readonly schedules: Transport["schedules"];
  private readonly publisher: Publisher;
  private readonly exclusiveQueues = new Map<string, QueueDefinition>();
  /** The exclusive queues of a lost session, which are gone or about to be. */
  private readonly lostQueues = new Map<string, QueueDefinition>();
  private stopReporting: (() => void) | undefined;

  private constructor(
    private readonly broker: Broker,
    private readonly vhost: Vhost,
    private readonly options: RedisTransportOptions,
  ) {
    this.id = `${options.name}@${hostname()}:${process.pid}/${randomToken(6)}`;
    this.schedules = schedulesOf(broker, vhost.name);
    this.publisher = vhost.publisher({ timeoutMs: options.publishTimeoutMs });
  }

  static async open(url: string | undefined, options: RedisTransportOptions): Promise<Transport> {
    const { name, logger, connectTimeoutMs } = options;
    const broker = await Broker.open(url, { name, logger, connectTimeoutMs });
    try {
      return new RedisTransport(broker, await broker.vhosts.open(options.vhost), options);
    } catch (error) {
      await broker.close();
      throw error;
    }
  }

  publish(message: RawMessage, isBodyShared: boolean, done: (outcome: Confirmation) => void, once?: string): void {
    // The engine copies only small bodies.
    const mustCopy = isBodyShared && message.body.length > LARGEST_INLINE_BODY_BYTES;
    this.publisher.publish(mustCopy ? withOwnBody(message) : message, done, once === undefined ? undefined : { once });
  }

  idle(): Promise<void> {
    return this.publisher.idle();
  }

  subscribe({ tag, isAutoAck, retry = FALLBACK_RETRY, ...request }: SubscribeRequest): Promise<TransportSubscription> {
    const labels = request.sink && { channel: this.id, consumerTag: tag, noAck: isAutoAck, arguments: {} };
    const readAhead = request.readsAhead ? "watched" : undefined;
    return Subscription.open(this.vhost, { ...request, readAhead, connection: this.id, retry, labels });
  }

  async declareExchange(exchange: Parameters<Transport["declareExchange"]>[0]): Promise<void> {
    await this.vhost.exchanges.declare(exchange);
  }

  async declareQueue(queue: Parameters<Transport["declareQueue"]>[0]): Promise<boolean> {
    const lost = this.lostQueues.get(queue.name);
    if (lost) await this.vhost.queues.destroy(lost);
    this.lostQueues.delete(queue.name);
    const { definition, isNew } = await this.vhost.queues.declare(queue, this.id);
    if (queue.exclusive) this.exclusiveQueues.set(queue.name, definition);
    return isNew;
  }

  async exists(kind: "queue" | "exchange", name: string): Promise<boolean> {
    try {
      await (kind === "queue" ? this.vhost.queues.check(name, this.id) : this.vhost.exchanges.check(name));
      return true;
    } catch (error) {
      if (hasCode(error, "not_found")) return false;
      throw error;
    }
  }

  async bind(binding: DeclaredBinding): Promise<void> {
    await this.vhost.bindings.add(binding, this.id);
  }

  async unbind(binding: DeclaredBinding): Promise<void> {
    await this.vhost.bindings.remove(binding, this.id);
  }

  async deleteExchange(name: string, options: { ifUnused?: boolean }): Promise<void> {
    await this.vhost.exchanges.delete(name, options);
  }

  async deleteQueue(name: string, options: { ifUnused?: boolean; ifEmpty?: boolean }): Promise<number> {
    await returnReadAhead(this.vhost, name);
    const lost = await this.vhost.queues.delete(name, options, this.id);
    this.exclusiveQueues.delete(name);
    return countUnheld(lost);
  }

  async purge(queue: string): Promise<number> {
    await returnReadAhead(this.vhost, queue);
    return this.vhost.contents.purge(queue, this.id);
  }

  async inspect(queue: string): Promise<QueueStatistics> {
    const { definition } = await this.vhost.queues.locate(queue);
    const statistics = await this.vhost.contents.statistics(definition);
    if (!statistics) throw await this.vhost.queues.gone(definition);
    return statistics;
  }

  cancelDelayed(queue: string, messageId: string): Promise<number> {
    return this.vhost.contents.cancelDelayed(queue, messageId);
  }

  async setPaused(queue: string, isPaused: boolean): Promise<void> {
    await this.vhost.contents.setPaused(queue, isPaused);
    if (isPaused) await returnReadAhead(this.vhost, queue);
  }

  async listenForReplies(onReply: (reply: RawMessage) => void): Promise<string> {
    return (await this.broker.replies.open(onReply)).address;
  }

  async withdraw(queue: string, select: (message: RawMessage) => boolean): Promise<RawMessage[]> {
    const { contents } = this.vhost;
    const selected = [];
    for await (const { message } of contents.peek(queue, { limit: MOST_MESSAGES_SEARCHED })) {
      if (select(message)) selected.push(message);
    }
    const removals = await Promise.allSettled(selected.map(({ ref }) => contents.remove(queue, ref)));
    return selected.filter((_, index) => removals[index]?.status === "fulfilled");
  }

  async ping(): Promise<void> {
    await this.broker.system.refresh();
  }

  async start(owner: TransportOwner): Promise<void> {
    const { broker } = this;
    const identity = { id: this.id, name: this.options.name, vhost: this.vhost.name, connectedAt: Date.now() };
    let isConnected = true;
    const onAlarms = (alarms: Alarm[]): void => {
      owner.report({ type: "alarms", alarms });
      const outage = alarms.find(({ type }) => type === "unreachable");
      if (isConnected === !outage) return;
      isConnected = !outage;
      owner.report(outage ? { type: "disconnected", reason: outage.message } : { type: "connected" });
    };
    broker.redis.onAlarms(onAlarms);
    if (broker.redis.alarms().length > 0) onAlarms(broker.redis.alarms());
    broker.session.on("lost", () => {
      for (const [name, queue] of this.exclusiveQueues) this.lostQueues.set(name, queue);
      owner.report({ type: "session_lost" });
    });
    const reporting = reportClients(broker, {
      connections: () => [connectionRow(identity, owner.activity())],
      channels: () => [channelRow(identity, owner.activity(), this.publisher.traffic)],
      close: (_, reason) => owner.report({ type: "closed_by_operator", reason }),
    });
    this.stopReporting = reporting;
    await reporting.ready;
  }

  async close(timeoutMs: number): Promise<void> {
    const deleting = Promise.all(
      Array.from(this.exclusiveQueues.values(), (queue) => this.vhost.queues.destroy(queue)),
    );
    await atMost(timeoutMs, deleting.catch(warnUnlessClosed(this.broker.logger, "An exclusive queue was not deleted")));
    this.stopReporting?.();
    await this.broker.close();
  }
}
