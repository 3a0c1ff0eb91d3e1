import type { RetryPolicy } from "@warrenmq/base";
import { type RetryOptions, retryPolicy } from "../contracts/retry.js";
import {
  checkOptions,
  either,
  FLAG,
  integer,
  invalid,
  LONGEST_LOCAL_TIMER_MS,
  OBJECT,
  oneOf,
  queueOption,
  type Rules,
} from "../options.js";

export interface ConsumeOptions {
  /** How many handlers run at once. Default 1. */
  readonly concurrency?: number;
  /**
   * The most unsettled messages that this consumer may hold. By default that is `concurrency`, and while handlers are
   * quick, about 20 ms of work more, which goes back to the queue if it has not started within 50 to 100 ms.
   */
  readonly prefetch?: number;
  /**
   * - "onReturn", the default: returning acks.
   * - "manual": the application settles each message, in the handler or later. A throw still counts as a failure.
   * - "auto": acked before the handler starts, so a failure or a crash loses the message.
   */
  readonly ack?: "onReturn" | "manual" | "auto";
  /** Default: the queue's, or else 5 attempts from 1 s apart. */
  readonly retry?: RetryOptions;
  /** No other consumer may use the queue meanwhile. */
  readonly exclusive?: boolean;
  /** Consumers of a higher priority are filled first. Default 0. */
  readonly priority?: number;
  /** How long a handler has, from its own start, before its message fails. Default: the queue's consumer timeout. */
  readonly timeoutMs?: number;
}

export interface BatchOptions extends ConsumeOptions {
  /** The most messages in a batch. Default 100. `prefetch` defaults to this times `concurrency`. */
  readonly size?: number;
  /** How long a batch may wait to fill. The default, 0, takes what has arrived. */
  readonly waitMs?: number;
}

export interface CloseOptions {
  /** How long running handlers get before their signals abort and their messages go back. Default 20,000. */
  readonly graceMs?: number;
}

export interface ConsumerSettings extends Pick<ConsumeOptions, "exclusive" | "priority" | "timeoutMs"> {
  readonly concurrency: number;
  readonly prefetch: number;
  readonly readsAhead: boolean;
  readonly ack: NonNullable<ConsumeOptions["ack"]>;
  readonly retry: RetryPolicy | undefined;
  readonly batch: { readonly size: number; readonly waitMs: number } | undefined;
}

const DEFAULT_BATCH_SIZE = 100;
const DEFAULT_GRACE_MS = 20_000;
const LOCAL_DURATION = integer(0, LONGEST_LOCAL_TIMER_MS);

export const CONSUME_RULES: Rules<ConsumeOptions> = {
  concurrency: integer(1),
  prefetch: either(integer(1), oneOf(Infinity)),
  ack: oneOf("onReturn", "manual", "auto"),
  retry: OBJECT,
  exclusive: FLAG,
  priority: integer(-(2 ** 31), 2 ** 31 - 1),
  timeoutMs: queueOption("consumer-timeout"),
};

function complete(options: ConsumeOptions, batch: ConsumerSettings["batch"]): ConsumerSettings {
  const { concurrency = 1, ack = "onReturn", exclusive, priority, timeoutMs } = options;
  const atOnce = concurrency * (batch?.size ?? 1);
  const { prefetch = atOnce } = options;
  if (prefetch < atOnce) {
    throw invalid(`option 'prefetch' is ${prefetch}, less than the ${atOnce} messages that are to be handled at once`);
  }
  const retry = options.retry && retryPolicy(options.retry);
  // An auto-ack is stored before its handler starts, so there is no round trip to save.
  const readsAhead = options.prefetch === undefined && ack !== "auto";
  return { concurrency, prefetch, readsAhead, ack, retry, exclusive, priority, timeoutMs, batch };
}

export function consumerSettings(options: ConsumeOptions): ConsumerSettings {
  checkOptions("consume", options, CONSUME_RULES);
  return complete(options, undefined);
}

export function batchSettings(options: BatchOptions): ConsumerSettings {
  checkOptions("consumeBatches", options, { ...CONSUME_RULES, size: integer(1), waitMs: LOCAL_DURATION });
  return complete(options, { size: options.size ?? DEFAULT_BATCH_SIZE, waitMs: options.waitMs ?? 0 });
}

export function graceOf(options: CloseOptions, defaultMs: number = DEFAULT_GRACE_MS): number {
  checkOptions("close", options, { graceMs: LOCAL_DURATION });
  return options.graceMs ?? defaultMs;
}
