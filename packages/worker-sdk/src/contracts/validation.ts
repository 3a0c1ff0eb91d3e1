import type { JobHandler } from "../consuming/handler-pool.js";
import type { ReceivedMessage } from "../messages/received.js";
import type { QueueRef } from "./queue.js";
import type { Schema } from "./schema.js";

/** Validates the message's body. Throws or rejects, with an `InvalidBody` unless the key is unknown. */
export type Validator = (message: ReceivedMessage) => Promise<void> | undefined;

interface Source {
  /** For every key, if the exchange has one. */
  readonly common: Schema | undefined;
  readonly byKey: Map<string, Schema>;
}

/** Undefined for a queue that has no schemas. */
export function validatorFor(queue: QueueRef): Validator | undefined {
  if (typeof queue === "string") return undefined;
  const { schema, bindings = [] } = queue.options;
  if (schema) return (message) => message.validate(schema);

  const sources = new Map<string, Source>();
  let hasUntyped = false;
  for (const { source, keys } of bindings) {
    const { schema: common, messages } = source.options;
    hasUntyped ||= !common && !messages;
    const byKey = sources.get(source.name)?.byKey ?? new Map<string, Schema>();
    for (const key of keys) byKey.set(key, messages?.[key] as Schema);
    sources.set(source.name, { common, byKey });
  }
  const typed = [...sources.values()].filter(({ common, byKey }) => common || byKey.size > 0);
  if (typed.length === 0) return undefined;

  return (message) => {
    const { exchange, routingKey } = message;
    // A message that came through another exchange still names the first.
    const source = sources.get(exchange) ?? typed.find(({ common, byKey }) => common || byKey.has(routingKey));
    const found = source?.common ?? source?.byKey.get(routingKey);
    if (found) return message.validate(found);
    if (hasUntyped) return undefined;
    // Not the message's fault: in a rolling deploy, a newer worker knows the key. So it is retried like any failure.
    throw new Error(`queue '${queue.name}' has no schema for key '${routingKey}' of exchange '${exchange}'`);
  };
}

/** Keeps invalid messages from the handler. Each fails by itself, and its batch goes on without it. */
export function validatingFirst(validate: Validator, handle: JobHandler): JobHandler {
  const validateBatch: JobHandler = async (job, pool) => {
    const valid: ReceivedMessage[] = [];
    for (const message of job) {
      try {
        const validating = validate(message);
        if (validating !== undefined) await validating;
        valid.push(message);
      } catch (error) {
        if (!message.isAborted) pool.fail([message], error);
      }
    }
    job.length = 0;
    for (const message of valid) job.push(message);
    return valid[0]?.isAborted === false ? handle(job, pool) : undefined;
  };
  return (job, pool) => {
    if (job.length > 1) return validateBatch(job, pool);
    const validating = validate(job[0]);
    if (validating === undefined) return handle(job, pool);
    return validating.then(() => job[0].isAborted || handle(job, pool));
  };
}
