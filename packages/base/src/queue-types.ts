// What the engine and the SDK's API both speak of.

export type ExchangeType = "direct" | "fanout" | "topic" | "headers" | "x-consistent-hash" | "x-delayed-message";

export interface RetryPolicy {
  /** Deliveries in all, the first included, before the message is dead-lettered. */
  readonly maxAttempts: number;
  readonly initialDelayMs: number;
  readonly maxDelayMs: number;
}

export const DEFAULT_RETRY: RetryPolicy = { maxAttempts: 5, initialDelayMs: 1000, maxDelayMs: 60_000 };

/** What a consumer can say of a delivery, other than ack. */
export type Verdict =
  /** Back to its old place, spending an attempt; after a backoff if the queue has a retry policy. */
  | { readonly verdict: "requeue" }
  /** As `requeue`, under the subscription's own retry policy. The last attempt's error stays with the dead letter. */
  | { readonly verdict: "fail"; readonly error: string }
  /** Dead-lettered, or dropped if the queue has no dead-letter exchange. */
  | { readonly verdict: "reject" }
  /** Dead-lettered with the error, and never dropped. */
  | { readonly verdict: "bury"; readonly error: string }
  /** Delivered again after the delay, without spending an attempt. */
  | { readonly verdict: "postpone"; readonly delayMs: number }
  /** Back to its old place, flagged redelivered, without spending an attempt. */
  | { readonly verdict: "restore" }
  /** Back to its old place as if it had never been delivered. */
  | { readonly verdict: "release" };

export interface QueueStatistics {
  /** Waiting for a consumer; includes `keyBlocked`. */
  readonly ready: number;
  /** The bodies of the ready messages. */
  readonly readyBytes: number;
  readonly unacked: number;
  /** Published with a delay that has not passed. */
  readonly delayed: number;
  /** Sitting out a retry delay. */
  readonly retrying: number;
  /** Known to be waiting for an earlier message of their ordering key. */
  readonly keyBlocked: number;
  /** Dead letters that wait for a queue to take them, under `at-least-once`, and moved messages that do. */
  readonly deadLettersWaiting: number;
  readonly consumers: number;
  readonly paused: boolean;
  /** Of the oldest message that is ready, unacked or retrying. Time spent postponed does not count. */
  readonly oldestAgeMs?: number;
  // Totals since the queue was declared.
  readonly published: number;
  readonly delivered: number;
  readonly redelivered: number;
  readonly acked: number;
  readonly deadLettered: number;
  /** Dead letters that no queue took. */
  readonly deadLettersDropped: number;
  readonly deduplicated: number;
}
