import { EVENT, type Verdict } from "@warrenmq/core";
import type { Delivery, Subscription } from "@warrenmq/worker-sdk/subscription";
import type { ChannelContext } from "./context.js";
import type { Claimant, SharedCredit } from "./shared-credit.js";
import { Source } from "./source.js";
import type { Unacked } from "./unacked.js";

const RELEASE: Verdict = { verdict: "release" };

export interface ConsumerSetup {
  readonly tag: string;
  readonly noAck: boolean;
  readonly prefetch: number;
  readonly channel: ChannelContext;
  readonly deliveries: Unacked;
  readonly credit: SharedCredit;
  readonly unflushed: Source[];
}

/** A basic.consume: writes its subscription's deliveries to the socket. */
export class Consumer extends Source implements Claimant {
  readonly noAck: boolean;
  prefetch: number;
  isStandingBack: boolean = false;
  private readonly tagBytes: Buffer;

  constructor(
    subscription: Subscription,
    private readonly setup: ConsumerSetup,
  ) {
    super(subscription, setup.unflushed);
    this.noAck = setup.noAck;
    this.prefetch = setup.prefetch;
    this.tagBytes = Buffer.from(setup.tag);
  }

  /** Returns false to hold back further deliveries until the subscription is resumed. */
  deliver(delivery: Delivery): boolean {
    const { channel, noAck, deliveries, credit } = this.setup;
    const { socket } = channel.client;
    const isOpen = channel.client.isOpen && socket.raw.writable;
    if (!isOpen || !credit.take(this)) {
      this.tell(delivery, RELEASE);
      return isOpen;
    }
    const deliveryTag = noAck ? deliveries.nextTag() : deliveries.add(this, delivery);
    const { redelivered } = delivery;
    channel.traffic.count(noAck ? EVENT.deliver_no_ack : EVENT.deliver);
    if (redelivered) channel.traffic.count(EVENT.redeliver);
    channel.client.firehose?.onDeliver(channel, this.subscription.queue.name, this.present(delivery), redelivered);
    if (redelivered && this.countsDeliveries) {
      const message = this.present(delivery);
      socket.writer.deliver(channel.number, this.tagBytes, deliveryTag, true, delivery, message.properties);
    } else {
      socket.writer.deliver(channel.number, this.tagBytes, deliveryTag, redelivered, delivery);
    }
    delivery.forgetContent();
    if (noAck) this.tell(delivery, undefined);
    else this.unacked++;
    return !socket.congested;
  }

  override settle(delivery: Delivery, verdict: Verdict | undefined): void {
    super.settle(delivery, verdict);
    this.setup.credit.giveBack();
  }
}
