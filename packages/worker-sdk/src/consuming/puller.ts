import { warnUnlessClosed } from "@warrenmq/base";
import type { Verdict } from "@warrenmq/core";
import type { Screen } from "../contracts/screening.js";
import { ReceivedMessage } from "../messages/received.js";
import { Subscription } from "../subscription/subscription.js";
import { FALLBACK_RETRY, type Surroundings } from "./consumer.js";

/** Takes single messages on request. Each has a subscription of its own, which ends when the message is settled. */
export class Puller {
  private readonly open = new Set<Subscription>();

  constructor(private readonly surroundings: Surroundings) {}

  get unsettled(): number {
    return [...this.open].reduce((sum, { unsettled }) => sum + unsettled, 0);
  }

  async get(queue: string, screen: Screen | undefined): Promise<ReceivedMessage | undefined> {
    const { vhost, connection, status } = this.surroundings;
    const subscription = await Subscription.open(vhost, { queue, connection, retry: FALLBACK_RETRY });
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
      if (message) await screen?.(message);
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
