import { hasCode } from "@warrenmq/base";
import type { Vhost } from "@warrenmq/core";
import { Content } from "../messages/content.js";

const FIRST_LOOK_MS = 20;
const LATER_LOOKS_MS = 250;
const MOST_REQUESTS_SEARCHED = 10_000;

export interface Watched {
  /** Fails the call, which no server will get any more. */
  unserved(why: string): void;
}

/**
 * Watches the open calls to one procedure, and fails those that wait in a queue without a consumer. It asks Redis
 * only when no reply has come for a while, so calls that are served pay nothing. A request is taken out of the queue
 * before its call fails, so a server that starts later does not run it.
 */
export class Vigil {
  /** By correlation id. */
  private readonly calls = new Map<string, Watched>();
  private hasHeard = false;
  private timer: NodeJS.Timeout;

  constructor(
    private readonly vhost: Vhost,
    private readonly queue: string,
    private readonly replyAddress: string,
    private readonly onIdle: () => void,
  ) {
    this.timer = this.lookAfter(FIRST_LOOK_MS);
  }

  add(id: string, call: Watched): void {
    this.calls.set(id, call);
  }

  remove(id: string, wasAnswered: boolean): void {
    this.hasHeard ||= wasAnswered;
    if (!this.calls.delete(id) || this.calls.size > 0) return;
    clearTimeout(this.timer);
    this.onIdle();
  }

  private lookAfter(delayMs: number): NodeJS.Timeout {
    return setTimeout(async () => {
      // If Redis cannot be asked, the calls' own timeouts end them.
      if (!this.hasHeard) await this.look().catch(() => {});
      this.hasHeard = false;
      if (this.calls.size > 0) this.timer = this.lookAfter(LATER_LOOKS_MS);
    }, delayMs);
  }

  private async look(): Promise<void> {
    const { vhost, queue } = this;
    const watched = [...this.calls.values()];
    try {
      if ((await vhost.queues.check(queue)).consumers > 0) return;
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      for (const call of watched) call.unserved("its queue was deleted");
      return;
    }
    const found: [ref: string, call: Watched][] = [];
    for await (const { message } of vhost.contents.peek(queue, { limit: MOST_REQUESTS_SEARCHED })) {
      const { replyTo, correlationId = "" } = new Content(message).properties;
      const call = replyTo === this.replyAddress && this.calls.get(correlationId);
      if (call) found.push([message.ref, call]);
    }
    // A removal fails if a server has taken the request meanwhile, and then the call goes on.
    await Promise.allSettled(
      found.map(([ref, call]) =>
        vhost.contents.remove(queue, ref).then(() => call.unserved("its queue has no consumer")),
      ),
    );
  }
}
