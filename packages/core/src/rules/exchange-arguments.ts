import { describeResource, WarrenError } from "@warrenmq/base";
import { textOf } from "@warrenmq/wire";
import type { Binding, ExchangeDefinition, ExchangeType, Policy } from "../model/definitions.js";
import { assertSameArgument, assertSameValue, showField } from "./equivalence.js";
import { tableIdentity } from "./field-identity.js";

type RoutingType = Exclude<ExchangeType, "x-delayed-message">;
type UncheckedExchange = Omit<ExchangeDefinition, "type"> & { readonly type: string };

const ROUTING_TYPES: readonly RoutingType[] = ["direct", "fanout", "topic", "headers", "x-consistent-hash"];
export const EXCHANGE_TYPES: readonly ExchangeType[] = [...ROUTING_TYPES, "x-delayed-message"];
const HEADER_MATCHES: readonly string[] = ["all", "any", "all-with-x", "any-with-x"];

/** The values of `hash-property`, and the property that each names. */
export const HASH_PROPERTIES: ReadonlyMap<string, "correlationId" | "messageId" | "timestamp"> = new Map([
  ["correlation_id", "correlationId"],
  ["message_id", "messageId"],
  ["timestamp", "timestamp"],
]);

function refuse(message: string): never {
  throw new WarrenError("precondition_failed", message);
}

/** How the exchange picks destinations: by its type, or for `x-delayed-message` by its `x-delayed-type`. */
export function routingTypeOf(exchange: ExchangeDefinition): RoutingType {
  if (exchange.type !== "x-delayed-message") return exchange.type;
  const named = textOf(exchange.arguments.get("x-delayed-type"));
  return (
    ROUTING_TYPES.find((type) => type === named) ??
    refuse("Invalid argument, 'x-delayed-type' must be an existing exchange type")
  );
}

export function checkExchange(vhost: string, exchange: UncheckedExchange): ExchangeDefinition {
  const type = EXCHANGE_TYPES.find((known) => known === exchange.type);
  if (!type) refuse(`unknown exchange type '${exchange.type}'`);
  const { name, durable, autoDelete, internal } = exchange;
  const checked = { name, type, durable, autoDelete, internal, arguments: exchange.arguments };
  const optionalText = (argument: string): string | undefined => {
    const field = exchange.arguments.get(argument);
    if (field && field.type !== "longstr") {
      refuse(`invalid type '${field.type}' for arg '${argument}' in ${describeResource("exchange", name, vhost)}`);
    }
    return textOf(field);
  };

  optionalText("alternate-exchange");
  if (routingTypeOf(checked) === "x-consistent-hash") {
    const [header, property] = [optionalText("hash-header"), optionalText("hash-property")];
    if (header !== undefined && property !== undefined) refuse("hash-header and hash-property are mutually exclusive");
    if (property !== undefined && !HASH_PROPERTIES.has(property)) refuse(`Unsupported property: ${property}`);
  }
  return checked;
}

export function assertSameExchange(vhost: string, current: ExchangeDefinition, wanted: UncheckedExchange): void {
  const resource = describeResource("exchange", current.name, vhost);
  assertSameValue<string>(resource, "type", current.type, wanted.type);
  assertSameValue(resource, "durable", current.durable, wanted.durable);
  assertSameValue(resource, "auto_delete", current.autoDelete, wanted.autoDelete);
  assertSameValue(resource, "internal", current.internal, wanted.internal);
  assertSameArgument(resource, "alternate-exchange", current.arguments, wanted.arguments);
  if (current.type === "x-delayed-message") {
    assertSameArgument(resource, "x-delayed-type", current.arguments, wanted.arguments);
  }
}

/** The argument wins over the policy. The default exchange never has an alternate. */
export function alternateOf(exchange: ExchangeDefinition, policy: Policy | undefined): string | undefined {
  const alternate = textOf(exchange.arguments.get("alternate-exchange")) ?? policy?.definition["alternate-exchange"];
  return exchange.name !== "" && typeof alternate === "string" ? alternate : undefined;
}

export function checkBinding(source: ExchangeDefinition, binding: Binding): void {
  const type = routingTypeOf(source);
  const match = binding.arguments.get("x-match");
  if (type === "headers" && match) {
    const shown = showField(match);
    if (match.type !== "longstr") refuse(`Invalid x-match field type ${match.type} (value ${shown}); expected longstr`);
    if (!HEADER_MATCHES.includes(shown)) {
      refuse(`Invalid x-match field value '${shown}'; expected all, any, all-with-x, or any-with-x`);
    }
  }
  if (type === "x-consistent-hash") {
    const { routingKey } = binding;
    if (!/^[+-]?\d+$/.test(routingKey)) refuse(`The binding key must be an integer: '${routingKey}'`);
    if (Number(routingKey) < 1) refuse("The binding key must be greater than 0");
  }
}

/** Equal for bindings that differ only in the order of their arguments or the width of an integer. */
export function bindingIdentity(binding: Binding): string {
  const parts = [binding.source, binding.destinationType, binding.destination, binding.routingKey];
  if (binding.arguments.size > 0) parts.push(tableIdentity(binding.arguments));
  return JSON.stringify(parts);
}
