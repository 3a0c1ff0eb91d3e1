import { hasCode } from "@warrenmq/base";
import { Content } from "../messages/content.js";
import type { RawMessage, Transport } from "../transport.js";

const FIRST_CHECK_MS = 20;
const LATER_CHECKS_MS = 250;

/**
 * Watches the open calls to one procedure, and fails those that wait in a queue without a consumer. It asks the broker
 * only when no reply has come for a while, so calls that are served pay nothing. A request is taken out of the queue
 * before its call fails, so a server that starts later does not run it.
 */
export class UnservedCallDetector {
  /** What fails each call, by correlation id. */
  private readonly calls = new Map<string, (why: string) => void>();
  private hasHeard = false;
  private timer: NodeJS.Timeout;

  constructor(
    private readonly transport: Transport,
    private readonly queue: string,
    private readonly replyAddress: string,
    private readonly onIdle: () => void,
  ) {
    this.timer = this.checkAfter(FIRST_CHECK_MS);
  }

  add(id: string, fail: (why: string) => void): void {
    this.calls.set(id, fail);
  }

  remove(id: string, wasAnswered: boolean): void {
    this.hasHeard ||= wasAnswered;
    if (!this.calls.delete(id) || this.calls.size > 0) return;
    clearTimeout(this.timer);
    this.onIdle();
  }

  private checkAfter(delayMs: number): NodeJS.Timeout {
    return setTimeout(async () => {
      // If the broker cannot be asked, the calls' own timeouts end them.
      if (!this.hasHeard) await this.check().catch(() => {});
      this.hasHeard = false;
      if (this.calls.size > 0) this.timer = this.checkAfter(LATER_CHECKS_MS);
    }, delayMs);
  }

  private async check(): Promise<void> {
    const { transport, queue } = this;
    const watched = [...this.calls.values()];
    try {
      if ((await transport.inspect(queue)).consumers > 0) return;
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      for (const fail of watched) fail("its queue was deleted");
      return;
    }
    const withdrawn = await transport.withdraw(queue, (request) => this.callOf(request) !== undefined);
    for (const request of withdrawn) this.callOf(request)?.("its queue has no consumer");
  }

  private callOf(request: RawMessage): ((why: string) => void) | undefined {
    const { replyTo, correlationId = "" } = new Content(request).properties;
    return replyTo === this.replyAddress ? this.calls.get(correlationId) : undefined;
  }
}
