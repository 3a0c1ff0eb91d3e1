import type { ReceivedMessage } from "../messages/received.js";
import type { QueueRef } from "./queue.js";
import type { Schema } from "./schema.js";

/** Validates the message's body. Throws or rejects with an `InvalidBody`. */
export type Screen = (message: ReceivedMessage) => Promise<void> | undefined;

interface Source {
  /** For every key, if the exchange has one. */
  readonly common: Schema | undefined;
  readonly byKey: Map<string, Schema>;
}

/** Undefined for a queue that has no schemas. */
export function screenFor(queue: QueueRef): Screen | undefined {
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
    throw message.invalid(`queue '${queue.name}' has no schema for key '${routingKey}' of exchange '${exchange}'`);
  };
}
