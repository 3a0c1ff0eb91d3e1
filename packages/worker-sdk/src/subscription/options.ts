import type { QueuedMessage, RetryPolicy } from "@warrenmq/core";

export type Delivery = QueuedMessage;

export type Ending = { readonly reason: "deleted" } | { readonly reason: "timeout"; readonly timeoutMs: number };

/** Neither method may throw. */
export interface Sink {
  /** Returning false keeps this delivery, and holds back the next until `resume`. */
  deliver(delivery: Delivery): boolean;
  /** The broker has ended the subscription, and taken back what it held. */
  ended(ending: Ending): void;
}

export interface SubscriptionOptions {
  readonly queue: string;
  /** Who asks, for the sake of exclusive queues. */
  readonly connection?: string;
  /** Without one, this is no consumer, and takes messages only by `get`. */
  readonly sink?: Sink;
  /** Stands in for the sink's, where there is no sink. */
  readonly ended?: Sink["ended"];
  /** How many deliveries may be unsettled. 0 is none; the default is Infinity. */
  readonly prefetch?: number;
  /**
   * Lets a quick consumer hold more than its prefetch, of which the sink still sees no more than that. "watched" is for
   * a sink that may block the event loop.
   */
  readonly readAhead?: "watched" | "unwatched";
  /** No other consumer may use the queue meanwhile. */
  readonly exclusive?: boolean;
  /** Consumers of a higher priority are filled first. Default 0. */
  readonly priority?: number;
  /** Replaces the queue's consumer timeout. */
  readonly timeoutMs?: number;
  /** Its owner enforces that timeout, and calls `renew` four times in each for as long as it holds anything. */
  readonly timesJobs?: true;
  /** Applies to the "fail" verdict, and to a delivery that is isolated when the process dies. */
  readonly retry?: RetryPolicy;
  /** Shown in listings; any JSON. */
  readonly labels?: Readonly<Record<string, unknown>>;
}
