import type { Handler } from "../consuming/handlers.js";
import { CONSUME_RULES, type ConsumeOptions, type ConsumerSettings, consumerSettings } from "../consuming/settings.js";
import type { Schema } from "../contracts/schema.js";
import { Postpone } from "../errors.js";
import type { Message } from "../messages/message.js";
import type { ReceivedMessage } from "../messages/received.js";
import { checkOptions } from "../options.js";
import type { Sender } from "../sender.js";
import { carry, carryError } from "./format.js";

export interface ServeOptions extends Pick<ConsumeOptions, "prefetch" | "priority" | "exclusive" | "timeoutMs"> {
  /** How many calls are served at once. Default 16. */
  readonly concurrency?: number;
}

/** The request is the handler's context too: it has the `signal` and the `headers`. */
export type ProcedureHandler<Input = unknown, Output = unknown> = (
  input: Input,
  request: Message<Input>,
) => Output | PromiseLike<Output>;

const DEFAULT_CONCURRENCY = 16;

export function serverSettings(options: ServeOptions): ConsumerSettings {
  const { concurrency, prefetch, priority, exclusive, timeoutMs } = CONSUME_RULES;
  checkOptions("serve", options, { concurrency, prefetch, priority, exclusive, timeoutMs });
  return consumerSettings({
    ...options,
    concurrency: options.concurrency ?? Math.min(DEFAULT_CONCURRENCY, options.prefetch ?? Infinity),
  });
}

/**
 * The queue drops a request that expires there. This finds one that expired after delivery. Our clock may be ahead of
 * Redis's, so the least age ever seen is taken to be that lead.
 */
function expiryCheck(): (request: ReceivedMessage) => boolean {
  let leadMs = Infinity;
  return ({ delivery, properties: { ttlMs } }) => {
    const ageMs = Date.now() - delivery.enqueuedAt;
    leadMs = Math.min(leadMs, ageMs);
    return ttlMs !== undefined && ttlMs > 0 && ageMs - leadMs > ttlMs;
  };
}

/** Turns a procedure's handler into a consumer's. A request without `reply_to` is an ordinary message. */
export function answering(
  sender: Sender,
  input: Schema | undefined,
  handler: ProcedureHandler,
): Handler<ReceivedMessage> {
  const hasExpired = expiryCheck();
  return async (request) => {
    if (hasExpired(request)) return;
    const { replyTo, correlationId } = request.properties;
    const options = { correlationId, mandatory: false };
    try {
      if (input) await request.validate(input);
      const output = await handler(request.body, request);
      if (replyTo) await sender.publish("", replyTo, ...carry(output, options));
    } catch (error) {
      // An aborted request has gone to another server, whose answer is the one that counts.
      if (!replyTo || error instanceof Postpone || request.signal.aborted) throw error;
      await sender.publish("", replyTo, ...carryError(error, options));
    }
  };
}
