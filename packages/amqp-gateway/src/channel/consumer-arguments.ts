import { MAX_TIMER_MS } from "@warrenmq/base";
import { AmqpError, type FieldTable, integerOf } from "@warrenmq/wire";

/** RabbitMQ acts on these and Warren does not, so ignoring them would mislead. */
const STREAM_ARGUMENTS = ["x-stream-offset", "x-stream-filter", "x-stream-match-unfiltered"];

/** `queue` describes the queue, for errors. */
export function readConsumerArguments(table: FieldTable, queue: string): { priority?: number; timeoutMs?: number } {
  const refuse = (name: string, why: string): never => {
    throw new AmqpError("PRECONDITION_FAILED", `invalid arg '${name}' for ${queue}: ${why}`);
  };
  const integer = (name: string): number | undefined => {
    const field = table.get(name);
    return field && (integerOf(field) ?? refuse(name, `expected integer, got ${field.type}`));
  };
  for (const name of STREAM_ARGUMENTS) if (table.has(name)) refuse(name, "it is not a stream");
  const timeoutMs = integer("x-consumer-timeout");
  if (timeoutMs !== undefined && (timeoutMs < 1 || timeoutMs > MAX_TIMER_MS)) {
    refuse("x-consumer-timeout", `expected 1 to ${MAX_TIMER_MS} ms`);
  }
  return { priority: integer("x-priority"), timeoutMs };
}
