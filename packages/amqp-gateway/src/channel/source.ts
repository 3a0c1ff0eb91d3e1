import { queueTypeOf, type Verdict } from "@warrenmq/core";
import { AmqpError, editProperties, fromPlain, type Message } from "@warrenmq/wire";
import type { Delivery, Subscription } from "@warrenmq/worker-sdk/subscription";
import type { Holder } from "./unacked.js";

/** What closes a channel that has held a delivery past the consumer timeout. */
export function timedOut(channel: number, timeoutMs: number): AmqpError {
  return new AmqpError(
    "PRECONDITION_FAILED",
    `delivery acknowledgement on channel ${channel} timed out. Timeout value used: ${timeoutMs} ms. ` +
      "This timeout value can be configured, see consumers doc guide to learn more",
  );
}

/** One of a channel's subscriptions to a queue. Without a consumer, it serves basic.get. */
export class Source implements Holder {
  /** Deliveries that the client has and has not settled. */
  unacked: number = 0;
  protected readonly countsDeliveries: boolean;
  private hasUnflushed: boolean = false;

  constructor(
    readonly subscription: Subscription,
    /** Where it enters itself while Redis may not have all its settlements. */
    private readonly unflushed: Source[],
  ) {
    this.countsDeliveries = queueTypeOf(subscription.queue) === "quorum";
  }

  settle(delivery: Delivery, verdict: Verdict | undefined): void {
    this.unacked--;
    this.tell(delivery, verdict);
  }

  /** Settles a delivery that never counted as unacked. */
  tell(delivery: Delivery, verdict: Verdict | undefined): void {
    if (verdict) this.subscription.settle(delivery, verdict);
    else this.subscription.ack(delivery);
    if (!this.hasUnflushed) this.unflushed.push(this);
    this.hasUnflushed = true;
  }

  flush(): Promise<void> {
    this.hasUnflushed = false;
    return this.subscription.flush();
  }

  /** The message as the client sees it: a quorum queue says how often it has been returned. */
  present(delivery: Delivery): Message {
    const { exchange, routingKey, properties, body, failedAttempts } = delivery;
    if (!this.countsDeliveries || failedAttempts === 0) return { exchange, routingKey, properties, body };
    const setHeaders = new Map([["x-delivery-count", fromPlain(failedAttempts)]]);
    return { exchange, routingKey, properties: editProperties(properties, { setHeaders }), body };
  }
}
