import type { Screen } from "../contracts/screening.js";
import type { HandlerContext, Message } from "../messages/message.js";
import type { ReceivedMessage } from "../messages/received.js";
import { isTracing, traceBatch, traceHandler } from "../tracing.js";

export type Handler<Received = Message> = (message: Received, context: HandlerContext) => unknown;
export type BatchHandler<Received = Message> = (messages: Received[], context: HandlerContext) => unknown;

/** The messages of one run of a handler: one, or a batch. */
export type Job = [ReceivedMessage, ...ReceivedMessage[]];

/** What a consumer does with its messages. */
export interface Work {
  readonly screen: Screen | undefined;
  /** Returns a promise only if it has to. */
  run(job: Job): unknown;
}

export function singleWork(queue: string, screen: Screen | undefined, handler: Handler<ReceivedMessage>): Work {
  return {
    screen,
    run(job) {
      // A message is its own context.
      const message = job[0];
      return isTracing() ? traceHandler(queue, message, () => handler(message, message)) : handler(message, message);
    },
  };
}

export function batchWork(queue: string, screen: Screen | undefined, handler: BatchHandler<ReceivedMessage>): Work {
  return {
    screen,
    run(job) {
      // A job's messages are aborted together. The handler may change its array, so it gets a copy.
      const handle = (): unknown => handler([...job], job[0]);
      return isTracing() ? traceBatch(queue, job, handle) : handle();
    },
  };
}
