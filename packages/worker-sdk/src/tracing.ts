import { createRequire } from "node:module";
import type * as OpenTelemetry from "@opentelemetry/api";
import { VERSION } from "@warrenmq/base";
import type { Table } from "./contracts/arguments.js";
import { Postpone, reasonOf } from "./errors.js";
import type { Content } from "./messages/content.js";

/** Where every copy of the OpenTelemetry API keeps the registered provider. Looking there spares loading the API. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

let loaded: typeof OpenTelemetry | undefined;

export function isTracing(): boolean {
  return (globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace !== undefined;
}

function api(): typeof OpenTelemetry {
  loaded ??= createRequire(import.meta.url)("@opentelemetry/api") as typeof OpenTelemetry;
  return loaded;
}

async function inSpan<Result>(
  operation: "send" | "process" | "call",
  destination: string,
  options: OpenTelemetry.SpanOptions,
  parent: OpenTelemetry.Context,
  work: () => Result,
): Promise<Awaited<Result>> {
  const { context, trace, SpanStatusCode } = api();
  const attributes = {
    "messaging.system": "warren",
    "messaging.operation.name": operation,
    "messaging.operation.type": operation === "process" ? operation : "send",
    "messaging.destination.name": destination,
    ...options.attributes,
  };
  const tracer = trace.getTracer("warrenmq", VERSION);
  const span = tracer.startSpan(`${operation} ${destination}`, { ...options, attributes }, parent);
  try {
    return await context.with(trace.setSpan(parent, span), work);
  } catch (error) {
    if (!(error instanceof Postpone)) {
      span.recordException(error instanceof Error ? error : reasonOf(error));
      span.setStatus({ code: SpanStatusCode.ERROR, message: reasonOf(error) });
    }
    throw error;
  } finally {
    span.end();
  }
}

function attributesOf(routingKey: string, messageId: string | undefined): OpenTelemetry.Attributes {
  return { "messaging.warren.routing_key": routingKey, "messaging.message.id": messageId };
}

/** `send` gets the headers with the span's context added, and is called before this returns, which keeps order. */
export function traceSend<Result>(
  exchange: string,
  routingKey: string,
  { headers, messageId }: { readonly headers?: Table; readonly messageId?: string },
  send: (headers: Table) => Promise<Result>,
): Promise<Result> {
  const { context, propagation, SpanKind } = api();
  const options = { kind: SpanKind.PRODUCER, attributes: attributesOf(routingKey, messageId) };
  const destination = exchange || routingKey.replace(/^(amq\.rabbitmq\.reply-to)\..*/, "$1");
  return inSpan("send", destination, options, context.active(), () => {
    const carrier = { ...headers };
    propagation.inject(context.active(), carrier);
    return send(carrier);
  });
}

export function traceCall<Result>(procedure: string, call: () => Promise<Result>): Promise<Result> {
  const { context, SpanKind } = api();
  return inSpan("call", procedure, { kind: SpanKind.CLIENT }, context.active(), call);
}

/** From the root, since the active context is that of whatever woke the consumer. */
function senderContext(message: Content): OpenTelemetry.Context {
  return api().propagation.extract(api().ROOT_CONTEXT, message.headers);
}

export function traceHandler(queue: string, message: Content, handle: () => unknown): Promise<unknown> {
  const options = { kind: api().SpanKind.CONSUMER, attributes: attributesOf(message.routingKey, message.id) };
  return inSpan("process", queue, options, senderContext(message), handle);
}

/** A span has one parent, so a batch links to its messages' senders. */
export function traceBatch(queue: string, messages: readonly Content[], handle: () => unknown): Promise<unknown> {
  const { trace, ROOT_CONTEXT, SpanKind } = api();
  const senders = messages.flatMap((message) => trace.getSpanContext(senderContext(message)) ?? []);
  const options = {
    kind: SpanKind.CONSUMER,
    links: senders.map((context) => ({ context })),
    attributes: { "messaging.batch.message_count": messages.length },
  };
  return inSpan("process", queue, options, ROOT_CONTEXT, handle);
}
