import { type Logger, randomToken, warnUnlessClosed } from "@warrenmq/base";
import type { RedisClient } from "@warrenmq/redis";
import { replyChannel } from "../keys.js";
import type { EncodedMessage } from "../message/encoded-message.js";
import { StoredMessage } from "../message/envelope.js";

/** The pseudo-queue of RabbitMQ's direct reply-to. */
export const REPLY_TO = "amq.rabbitmq.reply-to";

const PREFIX = `${REPLY_TO}.`;
const SEND_TIMEOUT_MS = 5000;

export function isReplyAddress(name: string): boolean {
  return name.startsWith(PREFIX);
}

/** Whether the message is a reply and nothing else. No queue can have such a name, so it needs no routing. */
export function isDirectReply({ exchange, routingKey, extraKeys }: EncodedMessage): boolean {
  return exchange === "" && extraKeys.length === 0 && isReplyAddress(routingKey);
}

function channelOf(address: string): string {
  return replyChannel(address.slice(PREFIX.length));
}

function decode(bytes: Buffer): StoredMessage {
  const reply = new StoredMessage(bytes);
  if (reply.isExternal) reply.externalBody = bytes.subarray(reply.end);
  return reply;
}

export interface ReplyAddress {
  /** What to give as `reply_to`. A message published to the default exchange with this key comes here. */
  readonly address: string;
  close(): void;
}

/** Direct reply-to: replies go straight to the waiting process, in no queue, and are lost if it is not listening. */
export class Replies {
  private readonly local = new Map<string, (reply: StoredMessage) => void>();

  constructor(
    private readonly redis: RedisClient,
    private readonly logger: Logger,
  ) {}

  async open(onReply: (reply: StoredMessage) => void): Promise<ReplyAddress> {
    const address = PREFIX + randomToken(18);
    const listening = this.redis.listen(channelOf(address), { onMessage: (bytes) => onReply(decode(bytes)) });
    this.local.set(address, onReply);
    await listening.ready;
    const close = (): void => {
      this.local.delete(address);
      listening.stop();
    };
    return { address, close };
  }

  /** Whether any process has the address open. */
  async exists(address: string): Promise<boolean> {
    if (this.local.has(address)) return true;
    const channel = channelOf(address);
    const reply = await this.redis.run(channel, {}, (link) => link.command("PUBSUB", ["SHARDNUMSUB", channel]));
    return (reply as [Buffer, number])[1] > 0;
  }

  send(address: string, { envelope, externalBody }: EncodedMessage): void {
    const bytes = externalBody ? Buffer.concat([envelope, externalBody]) : envelope;
    const onReply = this.local.get(address);
    if (onReply) {
      queueMicrotask(() => onReply(decode(bytes)));
      return;
    }
    const channel = channelOf(address);
    this.redis
      .run(channel, { timeoutMs: SEND_TIMEOUT_MS }, (link) => link.command("SPUBLISH", [channel, bytes]))
      .catch(warnUnlessClosed(this.logger, "A direct reply was lost"));
  }
}
