import type { Logger } from "@warrenmq/base";
import type { Backoff } from "./backoff.js";
import type { Primary } from "./primary.js";
import { isPassing, replyCode } from "./replies.js";
import type { SlotMap } from "./slot-map.js";
import type { Subscriber } from "./subscriber.js";

const REFUSED_RETRY_MS = 500;

export interface ChannelListener {
  /** `message` may be a slice of a larger buffer, which it keeps alive. */
  onMessage(message: Buffer): void;
  /** Messages flow from now on. Any sent before were missed. */
  onListening?(): void;
  onLost?(): void;
}

export interface Listening {
  readonly listening: boolean;
  /** Resolves at the first success or the first refusal. */
  readonly ready: Promise<void>;
  stop(): void;
}

interface Channel {
  readonly name: string;
  /** Each listener, with what resolves its `ready`. */
  readonly listeners: Map<ChannelListener, () => void>;
  /** Where it is subscribed. While this is undefined, `subscribe` is at work on it. */
  home: { primary: Primary; subscriber: Subscriber } | undefined;
}

/** Keeps each wanted sharded channel subscribed on the primary that serves its slot. */
export class Channels {
  private readonly channels = new Map<string, Channel>();

  constructor(
    private readonly slotMap: SlotMap,
    private readonly backoff: Backoff,
    private readonly logger: Logger,
  ) {}

  listen(givenName: string, listener: ChannelListener): Listening {
    // As Redis will spell it.
    const name = givenName.toWellFormed();
    const known = this.channels.get(name);
    const channel: Channel = known ?? { name, listeners: new Map(), home: undefined };
    const { promise: ready, resolve } = Promise.withResolvers<void>();
    channel.listeners.set(listener, resolve);
    if (!known) {
      this.channels.set(name, channel);
      void this.subscribe(channel);
    } else if (channel.home) {
      queueMicrotask(() => {
        if (channel.home && channel.listeners.has(listener)) this.tell(listener, "onListening");
        channel.listeners.get(listener)?.();
      });
    }
    return {
      get listening() {
        return channel.home !== undefined && channel.listeners.has(listener);
      },
      ready,
      stop: () => this.stop(channel, listener),
    };
  }

  deliver(name: string, message: Buffer): void {
    for (const listener of this.channels.get(name)?.listeners.keys() ?? []) this.tell(listener, "onMessage", message);
  }

  /** Subscribes again to whichever of its channels `subscriber` no longer holds. */
  recover(subscriber: Subscriber): void {
    for (const channel of [...this.channels.values()]) {
      if (channel.home?.subscriber === subscriber && !subscriber.holds(channel.name)) this.lose(channel);
    }
  }

  /**
   * Follows slots that have gone to another primary. The map may come from a node that is behind, so the old primary
   * is asked. It ends those subscriptions by itself, and would answer an SUNSUBSCRIBE with MOVED.
   */
  follow(): void {
    for (const channel of this.channels.values()) {
      const { home, name, listeners } = channel;
      if (!home || home.primary === this.slotMap.primaryOf(name)) continue;
      home.subscriber.subscribe(name).catch(() => {
        if (channel.home === home && listeners.size > 0) this.lose(channel);
      });
    }
  }

  close(): void {
    for (const channel of this.channels.values()) {
      for (const resolveReady of channel.listeners.values()) resolveReady();
      channel.listeners.clear();
    }
    this.channels.clear();
  }

  private stop(channel: Channel, listener: ChannelListener): void {
    channel.listeners.get(listener)?.();
    if (!channel.listeners.delete(listener) || channel.listeners.size > 0 || !channel.home) return;
    this.channels.delete(channel.name);
    channel.home.subscriber.unsubscribe(channel.name);
  }

  private lose(channel: Channel): void {
    channel.home = undefined;
    for (const listener of [...channel.listeners.keys()]) this.tell(listener, "onLost");
    void this.subscribe(channel);
  }

  private async subscribe(channel: Channel): Promise<void> {
    let wasRefused = false;
    for (let failures = 1; channel.listeners.size > 0; failures++) {
      try {
        const primary = this.slotMap.requirePrimaryOf(channel.name);
        const subscriber = await primary.open(primary.subscriber);
        await subscriber.subscribe(channel.name);
        if (channel.listeners.size === 0) {
          subscriber.unsubscribe(channel.name);
        } else if (subscriber.holds(channel.name)) {
          channel.home = { primary, subscriber };
          for (const [listener, resolveReady] of [...channel.listeners]) {
            this.tell(listener, "onListening");
            resolveReady();
          }
          return;
        }
      } catch (error) {
        if (replyCode(error) !== "MOVED" || failures > 3) for (const resolve of channel.listeners.values()) resolve();
        if (isPassing(error)) {
          this.slotMap.refresh();
          await this.backoff.after(failures);
        } else {
          if (!wasRefused) this.logger.warn({ err: error }, "Redis refused a subscription; polling until it accepts");
          wasRefused = true;
          await this.backoff.sleep(REFUSED_RETRY_MS);
        }
      }
    }
    this.channels.delete(channel.name);
  }

  private tell(listener: ChannelListener, event: keyof ChannelListener, message?: Buffer): void {
    try {
      listener[event]?.(message as Buffer);
    } catch (error) {
      this.logger.error({ err: error }, `A listener's ${event} threw`);
    }
  }
}
