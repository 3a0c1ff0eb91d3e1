import type { RetryPolicy } from "@warrenmq/core";
import { checkOptions, DURATION, integer, invalid } from "../options.js";

export interface RetryOptions {
  /** Deliveries in all, the first included. Default 5; 1 never retries. */
  readonly maxAttempts?: number;
  /** Doubles with each attempt; the wait is drawn from its upper half. Default 1000. */
  readonly initialDelayMs?: number;
  /** Default 60,000, or `initialDelayMs` if that is longer. */
  readonly maxDelayMs?: number;
}

export const DEFAULT_RETRY: RetryPolicy = { maxAttempts: 5, initialDelayMs: 1000, maxDelayMs: 60_000 };

export function retryPolicy(options: RetryOptions): RetryPolicy {
  checkOptions("'retry'", options, { maxAttempts: integer(1), initialDelayMs: DURATION, maxDelayMs: DURATION });
  const {
    maxAttempts = DEFAULT_RETRY.maxAttempts,
    initialDelayMs = Math.min(DEFAULT_RETRY.initialDelayMs, options.maxDelayMs ?? Infinity),
    maxDelayMs = Math.max(DEFAULT_RETRY.maxDelayMs, initialDelayMs),
  } = options;
  if (maxDelayMs < initialDelayMs) throw invalid("option 'maxDelayMs' of 'retry' is less than 'initialDelayMs'");
  return { maxAttempts, initialDelayMs, maxDelayMs };
}
