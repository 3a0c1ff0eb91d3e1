import type { HandlerContext, Message } from "../messages/message.js";
import type { ReceivedMessage } from "../messages/received.js";
import { isTracing, traceBatch } from "../tracing.js";
import type { JobHandler } from "./handler-pool.js";

export type BatchHandler<Received = Message> = (messages: Received[], context: HandlerContext) => unknown;

export function handlingBatch(queue: string, handler: BatchHandler<ReceivedMessage>): JobHandler {
  return (job) => {
    // A job's messages are aborted together. The handler may change its array, so it gets a copy.
    const handle = (): unknown => handler([...job], job[0]);
    return isTracing() ? traceBatch(queue, job, handle) : handle();
  };
}

/** Gathers messages until a batch is full or has waited long enough. */
export class BatchCollector {
  private messages: ReceivedMessage[] = [];
  private stopTimer: (() => void) | undefined;

  constructor(
    private readonly limits: { readonly size: number; readonly waitMs: number },
    private readonly onBatch: (messages: ReceivedMessage[]) => void,
  ) {}

  add(message: ReceivedMessage, isLastRetry: boolean): void {
    const { size, waitMs } = this.limits;
    // A batch fails as a whole, which must not cost the others their last attempt.
    if (isLastRetry) this.flush();
    const count = this.messages.push(message);
    if (isLastRetry || count >= size) {
      this.flush();
    } else if (count === 1 && waitMs > 0) {
      const timer = setTimeout(() => this.flush(), waitMs);
      this.stopTimer = () => clearTimeout(timer);
    } else if (count === 1) {
      const timer = setImmediate(() => this.flush());
      this.stopTimer = () => clearImmediate(timer);
    }
  }

  flush(): void {
    if (this.messages.length > 0) this.onBatch(this.take());
  }

  take(): ReceivedMessage[] {
    this.stopTimer?.();
    return this.messages.splice(0);
  }
}
