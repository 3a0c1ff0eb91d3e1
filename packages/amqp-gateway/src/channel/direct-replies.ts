import type { ReplyAddress, StoredMessage } from "@warrenmq/core";
import { AmqpError } from "@warrenmq/wire";
import type { ChannelContext } from "./context.js";
import type { Unacked } from "./unacked.js";

/** Replies have no queue to wait in, so they are dropped for a client that is behind by this many times `maxUnreadBytes`. */
const BACKLOG_FACTOR = 64;

/** A channel's consumer of the direct reply-to pseudo-queue, if it has one. */
export class DirectReplies {
  tag: string | undefined;
  private listening: ReplyAddress | undefined;

  constructor(
    private readonly channel: ChannelContext,
    private readonly deliveries: Unacked,
  ) {}

  get address(): string | undefined {
    return this.listening?.address;
  }

  async start(tag: string, noAck: boolean): Promise<void> {
    if (this.listening) throw new AmqpError("PRECONDITION_FAILED", "reply consumer already set");
    if (!noAck) throw new AmqpError("PRECONDITION_FAILED", "reply consumer cannot acknowledge");
    const tagBytes = Buffer.from(tag);
    this.listening = await this.channel.client.broker.replies.open((reply) => {
      if (this.tag === tag) this.deliver(tagBytes, reply);
    });
    this.tag = tag;
  }

  stop(): void {
    this.listening?.close();
    this.listening = undefined;
    this.tag = undefined;
  }

  private deliver(tagBytes: Buffer, reply: StoredMessage): void {
    const { client, number } = this.channel;
    const { writer } = client.socket;
    if (!client.isOpen || writer.backlogBytes > BACKLOG_FACTOR * client.limits.maxUnreadBytes) return;
    writer.deliver(number, tagBytes, this.deliveries.nextTag(), false, reply);
  }
}
