import { hasCode } from "@warrenmq/base";
import { EVENT, type Publisher, type PublishOutcome, REPLY_TO, type Traffic } from "@warrenmq/core";
import { AmqpError, editProperties, PROPERTY_FLAGS, readProperty } from "@warrenmq/wire";
import { REQUEST_OVERHEAD_BYTES } from "../connection/request-memory.js";
import { Confirms } from "./confirms.js";
import type { Publish } from "./content-assembler.js";
import type { ChannelContext } from "./context.js";

const NO_ROUTE = { name: "basic.return", replyCode: 312, replyText: "NO_ROUTE" } as const;

export function costOf({ properties, body }: Publish): number {
  return properties.length + body.length + REQUEST_OVERHEAD_BYTES;
}

/** A channel's messages on their way in: checks, confirms and returns. */
export class Publishing {
  confirms: Confirms | undefined;
  /** Messages that await their outcome. */
  inFlight: number = 0;
  private readonly publisher: Publisher;
  private isAborted: boolean = false;

  constructor(private readonly channel: ChannelContext) {
    const { vhost, limits } = channel.client;
    this.publisher = vhost.publisher({ waitsForRoom: true, timeoutMs: limits.publishTimeoutMs });
    this.publisher.sendsConfirms = false;
  }

  /** The channel's counts, in which the publisher has its part. */
  get traffic(): Traffic {
    return this.publisher.traffic;
  }

  selectConfirms(): void {
    this.publisher.sendsConfirms = true;
    this.confirms ??= new Confirms((method) => this.channel.send(method));
  }

  /** False if the definitions must be refreshed before `check` can refuse the exchange. */
  knowsExchange(name: string): boolean {
    return this.channel.client.vhost.definitions.exchanges.get(name)?.internal === false;
  }

  /** Throws if the client may not send this. Otherwise returns it as it is to be stored. */
  check(message: Publish, replyAddress: string | undefined): Publish {
    const { access, vhost } = this.channel.client;
    const { exchange, properties } = message;
    if (message.immediate) throw new AmqpError("NOT_IMPLEMENTED", "immediate=true");
    access.checkPublish(message);
    if (!this.knowsExchange(exchange)) {
      const { definitions } = vhost;
      if (!definitions.exchanges.has(exchange)) throw definitions.missing("exchange", exchange);
      throw new AmqpError("ACCESS_REFUSED", `cannot publish to internal ${definitions.describe("exchange", exchange)}`);
    }
    const hasReplyTo = properties.readUInt16BE(0) & PROPERTY_FLAGS.replyTo;
    if (!hasReplyTo || readProperty(properties, "replyTo") !== REPLY_TO) return message;
    if (!replyAddress) throw new AmqpError("PRECONDITION_FAILED", "fast reply consumer does not exist");
    return { ...message, properties: editProperties(properties, { set: { replyTo: replyAddress } }) };
  }

  /** `onOutcome` takes the place of a confirm. */
  send(message: Publish, onOutcome?: (outcome: PublishOutcome) => void): void {
    const { client } = this.channel;
    const { requestMemory } = client.socket;
    const cost = costOf(message);
    const sequence = this.confirms?.next() ?? 0;
    // Only a message that may be returned is kept, as it pins the socket read that it came in.
    const returnable = message.mandatory ? message : undefined;
    this.publisher.publish(message, (outcome) => {
      this.inFlight--;
      if (returnable && outcome === "unroutable") this.giveBack(returnable);
      if (onOutcome) onOutcome(outcome);
      else this.report(sequence, outcome);
      requestMemory.removePending(cost);
    });
    this.inFlight++;
    requestMemory.addPending(cost);
    client.firehose?.onPublish(this.channel, message);
    client.onPublish();
  }

  /** Resolves once every message so far has its outcome and the client has been told. */
  async flush(): Promise<void> {
    await this.publisher.idle();
    this.confirms?.flush();
  }

  /** Gives up on the messages that are not on their way to a queue yet. */
  abort(): void {
    this.isAborted = true;
    this.publisher.abort();
  }

  private giveBack({ exchange, routingKey, properties, body }: Publish): void {
    const content = { properties: editProperties(properties, { removeHeaders: ["BCC"] }), body };
    this.traffic.count(EVENT.return_unroutable);
    this.channel.send({ ...NO_ROUTE, exchange, routingKey }, content);
  }

  private report(sequence: number, outcome: PublishOutcome): void {
    const { confirms, channel } = this;
    if (outcome === "stored" || outcome === "unroutable") confirms?.ack(sequence);
    else if (outcome === "rejected") confirms?.nack(sequence);
    else if (this.isAborted) return;
    else if (confirms && !hasCode(outcome, "not_found") && !hasCode(outcome, "access_refused")) confirms.nack(sequence);
    else {
      // Without confirms, closing is the only way to tell the client that a message may be lost.
      this.abort();
      channel.fail(outcome, "basic.publish");
    }
  }
}
