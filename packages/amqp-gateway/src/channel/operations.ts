import { type ChannelRow, messageCountsOf } from "@warrenmq/admin";
import { EVENT, type Verdict } from "@warrenmq/core";
import { AmqpError, type Method } from "@warrenmq/wire";
import { Consuming } from "./consuming.js";
import type { Publish } from "./content-assembler.js";
import type { ChannelContext } from "./context.js";
import { Declarations } from "./declarations.js";
import { Publishing } from "./publishing.js";
import { Transaction } from "./transaction.js";
import type { Outstanding } from "./unacked.js";

const REQUEUE: Verdict = { verdict: "requeue" };
const REJECT: Verdict = { verdict: "reject" };

/** What each method means on an open channel. The channel decides when it runs, and what becomes of an error. */
export class Operations {
  readonly publishing: Publishing;
  readonly consuming: Consuming;
  private readonly declarations: Declarations;
  private transaction: Transaction | undefined;

  constructor(private readonly channel: ChannelContext) {
    this.publishing = new Publishing(channel);
    this.consuming = new Consuming(channel);
    this.declarations = new Declarations(channel.client);
  }

  publish(message: Publish): void {
    const checked = this.publishing.check(message, this.consuming.replies.address);
    if (this.transaction) this.transaction.publish(checked);
    else this.publishing.send(checked);
  }

  /** Runs the method if it is one that need not wait for Redis, and says whether it was. */
  runAtOnce(method: Method): boolean {
    const { channel } = this;
    switch (method.name) {
      case "basic.ack":
        this.settle(method.deliveryTag, method.multiple, undefined);
        break;
      case "basic.nack":
      case "basic.reject":
        this.settle(method.deliveryTag, "multiple" in method && method.multiple, method.requeue ? REQUEUE : REJECT);
        break;
      case "basic.recover":
      case "basic.recover-async":
        if (!method.requeue) throw new AmqpError("NOT_IMPLEMENTED", "requeue=false");
        for (const { holder, delivery } of this.consuming.deliveries.takeThrough(0)) holder.settle(delivery, REQUEUE);
        if (method.name === "basic.recover") channel.send({ name: "basic.recover-ok" });
        break;
      case "basic.qos":
        this.consuming.qos(method);
        channel.send({ name: "basic.qos-ok" });
        break;
      case "channel.flow":
        if (!method.active) throw new AmqpError("NOT_IMPLEMENTED", "active=false");
        channel.send({ name: "channel.flow-ok", active: true });
        break;
      case "access.request":
        channel.send({ name: "access.request-ok", ticket: 1 });
        break;
      case "basic.cancel-ok":
        // Some clients answer the broker's basic.cancel although it says not to.
        break;
      default:
        return false;
    }
    return true;
  }

  /** Resolves once Redis has the effects of all that has run. */
  async flush(): Promise<void> {
    await Promise.all([this.publishing.flush(), this.consuming.flush(), this.channel.client.firehose?.flushed]);
  }

  /** Runs any other method, after a `flush`. */
  async run(method: Method): Promise<void> {
    const reply = await this.replyTo(method);
    if (reply && !("noWait" in method && method.noWait)) this.channel.send(reply);
  }

  /** Returns the deliveries without waiting for the publishes, which a full Redis may hold up until it is drained. */
  async close(): Promise<void> {
    this.transaction?.rollBack();
    await Promise.all([this.consuming.close(), this.publishing.flush()]);
  }

  describe(): Omit<ChannelRow, "name" | "connection" | "number" | "vhost" | "user"> {
    const { publishing, consuming, transaction } = this;
    const shown = (limit: number): number => (Number.isFinite(limit) ? limit : 0);
    return {
      confirm: publishing.confirms !== undefined,
      transactional: transaction !== undefined,
      consumer_count: consuming.consumers.size,
      messages_unacknowledged: consuming.deliveries.size,
      messages_unconfirmed: publishing.confirms?.unconfirmed ?? 0,
      messages_uncommitted: transaction?.messages.length ?? 0,
      acks_uncommitted: transaction?.settlements.length ?? 0,
      prefetch_count: shown(consuming.prefetch),
      global_prefetch_count: shown(consuming.credit.limit),
      message_stats: messageCountsOf(publishing.traffic),
    };
  }

  private async replyTo(method: Method): Promise<Method | undefined> {
    const { consuming, publishing, declarations } = this;
    switch (method.name) {
      case "exchange.declare":
      case "exchange.delete":
      case "exchange.bind":
      case "exchange.unbind":
      case "queue.declare":
      case "queue.delete":
      case "queue.bind":
      case "queue.unbind":
      case "queue.purge":
        return declarations.run(method);
      case "basic.consume":
        await consuming.consume(declarations.queueName(method.queue), method);
        return undefined;
      case "basic.get":
        await consuming.getters.get(declarations.queueName(method.queue), method);
        return undefined;
      case "basic.cancel":
        await consuming.cancel(method.consumerTag);
        return { name: "basic.cancel-ok", consumerTag: method.consumerTag };
      case "confirm.select":
        if (this.transaction) throw new AmqpError("PRECONDITION_FAILED", "cannot switch from tx to confirm mode");
        publishing.selectConfirms();
        return { name: "confirm.select-ok" };
      case "tx.select":
        if (publishing.confirms) throw new AmqpError("PRECONDITION_FAILED", "cannot switch from confirm to tx mode");
        this.transaction ??= new Transaction(this.channel.client.socket.requestMemory);
        return { name: "tx.select-ok" };
      case "tx.commit":
        await this.requireTransaction().commit(publishing);
        await consuming.flush();
        return { name: "tx.commit-ok" };
      case "tx.rollback":
        for (const outstanding of this.requireTransaction().rollBack()) consuming.deliveries.putBack(outstanding);
        return { name: "tx.rollback-ok" };
      case "channel.open":
        throw new AmqpError("CHANNEL_ERROR", "second 'channel.open' seen");
      default:
        throw new AmqpError("COMMAND_INVALID", `unexpected method '${method.name}' on a channel`);
    }
  }

  private settle(tag: number, multiple: boolean, verdict: Verdict | undefined): void {
    const { deliveries } = this.consuming;
    if (!multiple) this.settleOne(deliveries.take(tag), verdict);
    else for (const outstanding of deliveries.takeThrough(tag)) this.settleOne(outstanding, verdict);
  }

  private settleOne(outstanding: Outstanding, verdict: Verdict | undefined): void {
    if (!verdict) this.channel.traffic.count(EVENT.ack);
    if (this.transaction) this.transaction.settlements.push([outstanding, verdict]);
    else outstanding.holder.settle(outstanding.delivery, verdict);
  }

  private requireTransaction(): Transaction {
    if (!this.transaction) throw new AmqpError("PRECONDITION_FAILED", "channel is not transactional");
    return this.transaction;
  }
}
