import { DEFAULT_RETRY, type RetryPolicy } from "@warrenmq/base";
import { checkOptions, invalid, queueOption, type Rules } from "../options.js";

export interface RetryOptions {
  /** Deliveries in all, the first included. Default 5; 1 never retries. */
  readonly maxAttempts?: number;
  /** Doubles with each attempt; the wait is drawn from its upper half. Default 1000. */
  readonly initialDelayMs?: number;
  /** Default 60,000, or `initialDelayMs` if that is longer. */
  readonly maxDelayMs?: number;
}

const RULES: Rules<RetryOptions> = {
  maxAttempts: queueOption("retry-max-attempts"),
  initialDelayMs: queueOption("retry-initial-delay"),
  maxDelayMs: queueOption("retry-max-delay"),
};

export function retryPolicy(options: RetryOptions): RetryPolicy {
  checkOptions("'retry'", options, RULES);
  const {
    maxAttempts = DEFAULT_RETRY.maxAttempts,
    initialDelayMs = Math.min(DEFAULT_RETRY.initialDelayMs, options.maxDelayMs ?? Infinity),
    maxDelayMs = Math.max(DEFAULT_RETRY.maxDelayMs, initialDelayMs),
  } = options;
  if (maxDelayMs < initialDelayMs) throw invalid("option 'maxDelayMs' of 'retry' is less than 'initialDelayMs'");
  return { maxAttempts, initialDelayMs, maxDelayMs };
}
