import { hasCode } from "@warrenmq/base";
import { EVENT } from "@warrenmq/core";
import type { Method } from "@warrenmq/wire";
import { type Ending, Subscription } from "@warrenmq/worker-sdk/subscription";
import type { ChannelContext } from "./context.js";
import { Source, timedOut } from "./source.js";
import type { Unacked } from "./unacked.js";

/** Subscriptions are kept for the next basic.get. Beyond this many, those that hold nothing are closed. */
const MOST_KEPT = 32;

/** A channel's basic.get, with one subscription for each queue that it has asked. */
export class Getters {
  readonly byQueue = new Map<string, Source>();

  constructor(
    private readonly channel: ChannelContext,
    private readonly deliveries: Unacked,
    private readonly unflushed: Source[],
  ) {}

  async get(queue: string, { noAck }: Method<"basic.get">): Promise<void> {
    const { channel, deliveries } = this;
    const { client } = channel;
    client.access.check("read", "queue", queue);
    await client.socket.uncongested();
    const [source, found] = await this.pull(queue);
    if (!found) {
      channel.traffic.count(EVENT.get_empty);
      channel.send({ name: "basic.get-empty" });
      return;
    }
    const { delivery, ready: messageCount } = found;
    if (!client.socket.raw.writable) {
      source.tell(delivery, { verdict: "release" });
      return;
    }
    const deliveryTag = noAck ? deliveries.nextTag() : deliveries.add(source, delivery);
    const message = source.present(delivery);
    const { exchange, routingKey } = message;
    const { redelivered } = delivery;
    channel.traffic.count(noAck ? EVENT.get_no_ack : EVENT.get);
    if (redelivered) channel.traffic.count(EVENT.redeliver);
    client.firehose?.onDeliver(channel, queue, message, redelivered);
    channel.send({ name: "basic.get-ok", deliveryTag, redelivered, exchange, routingKey, messageCount }, message);
    delivery.forgetContent();
    if (noAck) source.tell(delivery, undefined);
    else source.unacked++;
  }

  private async pull(queue: string): Promise<[Source, Awaited<ReturnType<Subscription["get"]>>]> {
    const kept = this.byQueue.get(queue);
    if (kept) {
      try {
        return [kept, await kept.subscription.get()];
      } catch (error) {
        // Its queue has been deleted, but there may be a new one of that name.
        if (!hasCode(error, "not_found") && !kept.subscription.isOver) throw error;
        this.byQueue.delete(queue);
      }
    }
    if (this.byQueue.size >= MOST_KEPT) await this.closeIdle();
    const { vhost, id } = this.channel.client;
    const ended = (ending: Ending): void => {
      if (ending.reason === "timeout") this.channel.fail(timedOut(this.channel.number, ending.timeoutMs));
    };
    const source = new Source(await Subscription.open(vhost, { queue, connection: id, ended }), this.unflushed);
    this.byQueue.set(queue, source);
    return [source, await source.subscription.get()];
  }

  private async closeIdle(): Promise<void> {
    const idle = [...this.byQueue].filter(([, source]) => source.unacked === 0);
    for (const [queue] of idle) this.byQueue.delete(queue);
    await Promise.all(idle.map(([, source]) => source.subscription.close()));
  }
}
