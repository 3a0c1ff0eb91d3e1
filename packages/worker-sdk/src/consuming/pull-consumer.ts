import { type Verdict, warnUnlessClosed } from "@warrenmq/base";
import type { Validator } from "../contracts/validation.js";
import { ReceivedMessage } from "../messages/received.js";
import type { TransportSubscription } from "../transport.js";
import type { ConnectionParts } from "./consumer.js";

/** Takes single messages on request. Each has a subscription of its own, which ends when the message is settled. */
export class PullConsumer {
  private readonly open = new Set<TransportSubscription>();

  constructor(private readonly connection: ConnectionParts) {}

  get unsettled(): number {
    return [...this.open].reduce((sum, { unsettled }) => sum + unsettled, 0);
  }

  async get(queue: string, validate: Validator | undefined): Promise<ReceivedMessage | undefined> {
    const { transport, status } = this.connection;
    const subscription = await transport.subscribe({ queue });
    this.open.add(subscription);
    const end = (): void => {
      subscription
        .close()
        .catch(warnUnlessClosed(status.logger, "A message could not be settled"))
        .finally(() => this.open.delete(subscription));
    };
    const settle = ({ delivery }: ReceivedMessage, verdict?: Verdict): void => {
      if (verdict) subscription.settle(delivery, verdict);
      else subscription.ack(delivery);
      end();
    };
    let message: ReceivedMessage | undefined;
    try {
      const found = await subscription.get();
      message = found && new ReceivedMessage(found.delivery, { settle });
      if (message) await validate?.(message);
      else end();
      return message;
    } catch (error) {
      if (message) message.retry(error);
      else end();
      throw error;
    }
  }

  async flush(): Promise<void> {
    await Promise.all(Array.from(this.open, (subscription) => subscription.flush()));
  }

  /** Returns the messages that were not settled. */
  async close(): Promise<void> {
    await Promise.all(Array.from(this.open, (subscription) => subscription.close()));
  }
}
