import {
  DEFAULT_RETRY,
  describeResource,
  faultOf,
  type OptionKey,
  type OptionValue,
  QUEUE_OPTIONS,
  type QueueType,
  STREAM_OPTIONS,
  WarrenError,
} from "@warrenmq/base";
import { type Field, integerOf, textOf } from "@warrenmq/wire";
import type { Policy, QueueDefinition, QueueSettings } from "../model/definitions.js";
import { assertSameArgument, assertSameValue, showField } from "./equivalence.js";
import { stricter } from "./policies.js";

type Declaration = Omit<QueueDefinition, "id">;

const DEFAULT_CONSUMER_TIMEOUT_MS = 30 * 60_000;
const DEFAULT_QUORUM_DELIVERY_LIMIT = 20;
const DEFAULT_RATE_INTERVAL_MS = 1000;

function optionValueOf(field: Field | undefined): OptionValue | undefined {
  return field?.type === "bool" ? field.value : (textOf(field) ?? integerOf(field));
}

export function queueTypeOf(queue: Pick<Declaration, "arguments">): QueueType {
  return optionValueOf(queue.arguments.get("x-queue-type")) === "quorum" ? "quorum" : "classic";
}

export function checkQueue(vhost: string, queue: Declaration): void {
  const resource = describeResource("queue", queue.name, vhost);
  const invalid = (key: string, detail: string): WarrenError =>
    new WarrenError("precondition_failed", `invalid arg 'x-${key}' for ${resource}${detail}`);

  const type = queueTypeOf(queue);
  const typeField = queue.arguments.get("x-queue-type");
  if (typeField && optionValueOf(typeField) !== type) {
    const named = showField(typeField);
    const advice = named === "stream" ? ": Warren has no stream queues, use classic or quorum" : "";
    throw invalid("queue-type", `: unsupported queue type '${named}'${advice}`);
  }
  for (const [key, option] of QUEUE_OPTIONS) {
    const field = queue.arguments.get(`x-${key}`);
    if (!field) continue;
    const fault = faultOf(option, optionValueOf(field), field.type);
    if (fault) throw invalid(key, `: ${fault}`);
    if (option.needs && !queue.arguments.has(`x-${option.needs}`)) throw invalid(key, `: it needs 'x-${option.needs}'`);
    if (option.onlyFor && option.onlyFor !== type) throw invalid(key, ` of queue type ${type}`);
  }
  for (const key of STREAM_OPTIONS) if (queue.arguments.has(`x-${key}`)) throw invalid(key, ` of queue type ${type}`);

  if (type !== "quorum") return;
  const property =
    (queue.autoDelete && "auto-delete") ||
    (queue.owner !== undefined && "exclusive-owner") ||
    (!queue.durable && "non-durable");
  if (property) throw new WarrenError("precondition_failed", `invalid property '${property}' for ${resource}`);
}

export function assertSameQueue(vhost: string, current: QueueDefinition, wanted: Declaration): void {
  const resource = describeResource("queue", current.name, vhost);
  // An exclusive queue ends with its connection either way.
  if (current.owner === undefined) assertSameValue(resource, "durable", current.durable, wanted.durable);
  assertSameValue(resource, "auto_delete", current.autoDelete, wanted.autoDelete);
  for (const [key, option] of QUEUE_OPTIONS) {
    if (option.uncompared || (option.onlyFor && option.onlyFor !== queueTypeOf(current))) continue;
    assertSameArgument(resource, `x-${key}`, current.arguments, wanted.arguments);
  }
  assertSameValue(resource, "x-queue-type", queueTypeOf(current), queueTypeOf(wanted));
}

function resolve(key: string, queue: Declaration, policy: Policy | undefined): unknown {
  const option = QUEUE_OPTIONS.get(key);
  const own = optionValueOf(queue.arguments.get(`x-${key}`));
  const applies = option?.policy && (option.onlyFor ?? queueTypeOf(queue)) === queueTypeOf(queue);
  const imposed = applies ? policy?.definition[key] : undefined;
  if (option?.policy === "lower" && typeof own === "number" && typeof imposed === "number") {
    return stricter(own, imposed);
  }
  // The one place where RabbitMQ lets a policy overrule an argument.
  if (key === "overflow" && queueTypeOf(queue) === "quorum") return imposed ?? own;
  return own ?? imposed;
}

/** The options that the arguments and the policy set, by key, without those that change nothing. */
export function optionsInForce(queue: Declaration, policy: Policy | undefined): Record<string, unknown> {
  const inForce: Record<string, unknown> = {};
  const named = [...queue.arguments.keys()].map((name) => name.slice("x-".length));
  for (const key of [...named, ...Object.keys(policy?.definition ?? {})]) {
    const option = QUEUE_OPTIONS.get(key);
    const value = option && !option.inert ? resolve(key, queue, policy) : undefined;
    if (value !== undefined) inForce[key] = value;
  }
  return inForce;
}

/** Expects a queue and a policy that passed their checks. */
export function queueSettings(queue: Declaration, policy: Policy | undefined): QueueSettings {
  const number = (key: OptionKey) => resolve(key, queue, policy) as number | undefined;
  const text = (key: OptionKey) => resolve(key, queue, policy) as string | undefined;
  const type = queueTypeOf(queue);
  const maxAttempts = number("retry-max-attempts");
  const initialDelayMs = number("retry-initial-delay") ?? DEFAULT_RETRY.initialDelayMs;
  const maxDelayMs = number("retry-max-delay") ?? Math.max(initialDelayMs, DEFAULT_RETRY.maxDelayMs);
  const rate = number("rate-limit");
  // A retry policy has its own limit, which the default must not cut short.
  const defaultLimit = type === "quorum" && maxAttempts === undefined ? DEFAULT_QUORUM_DELIVERY_LIMIT : -1;
  const deliveryLimit = number("delivery-limit") ?? defaultLimit;
  const deadLetterExchange = text("dead-letter-exchange");
  const overflow = text("overflow") as QueueSettings["overflow"];
  // As in RabbitMQ, a queue that drops its head to stay short must not grow by the dead letters that this makes.
  const dropsHead = (number("max-length") ?? number("max-length-bytes")) !== undefined && overflow !== "reject-publish";
  const deadLettersWait =
    deadLetterExchange !== undefined && text("dead-letter-strategy") === "at-least-once" && !dropsHead;

  return {
    type,
    messageTtlMs: number("message-ttl"),
    expiresMs: number("expires"),
    deadLetterExchange,
    deadLetterRoutingKey: deadLetterExchange === undefined ? undefined : text("dead-letter-routing-key"),
    deadLettersWait: deadLettersWait || undefined,
    maxLength: number("max-length"),
    maxLengthBytes: number("max-length-bytes"),
    overflow,
    maxPriority: number("max-priority") || undefined,
    deliveryLimit: deliveryLimit < 0 ? undefined : deliveryLimit,
    singleActiveConsumer: resolve("single-active-consumer", queue, policy) === true || undefined,
    consumerTimeoutMs: number("consumer-timeout") ?? DEFAULT_CONSUMER_TIMEOUT_MS,
    retry: maxAttempts ? { maxAttempts, initialDelayMs: Math.min(initialDelayMs, maxDelayMs), maxDelayMs } : undefined,
    orderedBy: text("ordered-by"),
    dedupWindowMs: number("dedup-window"),
    rateLimit: rate ? { count: rate, intervalMs: number("rate-interval") ?? DEFAULT_RATE_INTERVAL_MS } : undefined,
    maxConcurrency: number("max-concurrency"),
  };
}
