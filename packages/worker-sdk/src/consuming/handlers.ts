import type { HandlerContext, Message } from "../messages/message.js";
import type { ReceivedMessage } from "../messages/received.js";
import { isTracing, traceHandler } from "../tracing.js";
import type { JobHandler } from "./handler-pool.js";

export type Handler<Received = Message> = (message: Received, context: HandlerContext) => unknown;

export function handlingOne(queue: string, handler: Handler<ReceivedMessage>): JobHandler {
  return (job) => {
    // A message is its own context.
    const message = job[0];
    return isTracing() ? traceHandler(queue, message, () => handler(message, message)) : handler(message, message);
  };
}

/** For `ack: "auto"`. */
export function ackingFirst(handle: JobHandler): JobHandler {
  return (job, pool) => {
    for (const message of job) message.ack();
    // An ack that could not be confirmed is sent again, so the handler must run either way.
    const run = (): unknown => handle(job, pool);
    return pool.subscription.flush().then(run, run);
  };
}
