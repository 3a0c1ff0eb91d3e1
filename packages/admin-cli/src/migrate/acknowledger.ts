import type { Channel, Message } from "amqplib";

/**
 * Acknowledges stored messages in runs. A busy quorum queue holds acknowledgements back and forgets them when the
 * channel closes, so the last ones must travel as one, after a reply has shown that the queue has caught up.
 */
export class Acknowledger {
  /** In order of delivery, with whether each is stored. */
  readonly #open = new Map<Message, boolean>();
  #scheduled: NodeJS.Immediate | undefined;
  #isHolding = false;

  constructor(
    private readonly channel: Channel,
    private readonly onError: (error: Error) => void,
  ) {}

  received(message: Message): void {
    this.#open.set(message, false);
  }

  stored(message: Message): void {
    this.#open.set(message, true);
    if (this.#isHolding) return;
    this.#scheduled ??= setImmediate(() => {
      this.#scheduled = undefined;
      try {
        this.#acknowledgeRun();
      } catch (error) {
        this.onError(error as Error);
      }
    });
  }

  /** Sends nothing more until `finish`. */
  hold(): void {
    this.#isHolding = true;
    clearImmediate(this.#scheduled);
  }

  finish(): void {
    this.hold();
    this.#acknowledgeRun();
    // These were stored behind one that was not.
    for (const [message, isStored] of this.#open) if (isStored) this.channel.ack(message);
  }

  #acknowledgeRun(): void {
    let last: Message | undefined;
    for (const [message, isStored] of this.#open) {
      if (!isStored) break;
      this.#open.delete(message);
      last = message;
    }
    if (last) this.channel.ack(last, true);
  }
}
