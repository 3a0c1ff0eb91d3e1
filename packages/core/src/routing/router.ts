import type { Binding, ExchangeDefinition } from "../model/definitions.js";
import { bindingIdentity, routingTypeOf } from "../rules/exchange-arguments.js";
import { tableIdentity } from "../rules/field-identity.js";
import { ConsistentHashMatcher } from "./consistent-hash.js";
import { DirectMatcher } from "./direct.js";
import { FanoutMatcher } from "./fanout.js";
import { HeadersMatcher } from "./headers.js";
import { type Matcher, mergeRoutes, NOWHERE, type Routable, type Route } from "./matcher.js";
import { TopicMatcher } from "./topic.js";

export type { Routable };

/** The name of an alternate exchange, or a way to look it up when a message matches no binding. */
type Alternate = string | undefined | (() => string | undefined);

interface CompiledExchange {
  /** The type and arguments that the matcher was built for. */
  readonly shape: string;
  readonly matcher: Matcher;
  readonly alternate: Alternate;
}

export function createMatcher(definition: ExchangeDefinition): Matcher {
  switch (routingTypeOf(definition)) {
    case "direct":
      return new DirectMatcher();
    case "fanout":
      return new FanoutMatcher();
    case "topic":
      return new TopicMatcher();
    case "headers":
      return new HeadersMatcher();
    case "x-consistent-hash":
      return new ConsistentHashMatcher(definition.arguments);
  }
}

export function matchKeys(matcher: Matcher, routingKey: string, message: Routable): Route {
  if (message.extraKeys.length === 0 || !matcher.readsExtraKeys) return matcher.match(routingKey, message);
  return mergeRoutes([routingKey, ...message.extraKeys].map((key) => matcher.match(key, message)));
}

/** One vhost's routing table. Changes apply in any order, and repeating one is harmless. */
export class Router {
  readonly #exchanges = new Map<string, CompiledExchange>();
  /** By source, then by identity. Kept apart from the exchanges, because a binding may arrive before its source. */
  readonly #bindings = new Map<string, Map<string, Binding>>();

  setExchange(definition: ExchangeDefinition, alternate: Alternate): void {
    const shape = definition.type + tableIdentity(definition.arguments);
    const current = this.#exchanges.get(definition.name);
    const matcher = current?.shape === shape ? current.matcher : createMatcher(definition);
    if (matcher !== current?.matcher) {
      for (const binding of this.#bindings.get(definition.name)?.values() ?? []) matcher.add(binding);
    }
    this.#exchanges.set(definition.name, { shape, matcher, alternate });
  }

  /** Also drops the bindings from the exchange. Those that point to it are the caller's to remove. */
  removeExchange(name: string): void {
    this.#exchanges.delete(name);
    this.#bindings.delete(name);
  }

  addBinding(binding: Binding): void {
    const identity = bindingIdentity(binding);
    const bindings = this.#bindings.get(binding.source) ?? new Map<string, Binding>();
    if (bindings.has(identity)) return;
    this.#bindings.set(binding.source, bindings.set(identity, binding));
    this.#exchanges.get(binding.source)?.matcher.add(binding);
  }

  removeBinding(binding: Binding): void {
    const identity = bindingIdentity(binding);
    const bindings = this.#bindings.get(binding.source);
    const added = bindings?.get(identity);
    if (!bindings || !added) return;
    bindings.delete(identity);
    if (bindings.size === 0) this.#bindings.delete(binding.source);
    this.#exchanges.get(binding.source)?.matcher.remove(added);
  }

  /** Distinct queue names, in an array that may be shared. The default exchange gives the keys themselves. */
  route(exchange: string, routingKey: string, message: Routable): readonly string[] {
    if (exchange === "") {
      return message.extraKeys.length === 0 ? [routingKey] : [...new Set([routingKey, ...message.extraKeys])];
    }
    const first = this.#step(exchange, routingKey, message);
    if (first.exchanges.length === 0) return first.queues;

    const queues = new Set(first.queues);
    // Iterating a set visits what is added meanwhile, once each, which is all that cycles need.
    const reached = new Set([exchange, ...first.exchanges]);
    for (const name of reached) {
      if (name === exchange) continue;
      const route = this.#step(name, routingKey, message);
      for (const queue of route.queues) queues.add(queue);
      for (const next of route.exchanges) reached.add(next);
    }
    return [...queues];
  }

  /** The alternate takes over when none of the exchange's own bindings match, wherever a matching one leads. */
  #step(name: string, routingKey: string, message: Routable): Route {
    const exchange = this.#exchanges.get(name);
    if (!exchange) return NOWHERE;
    const route = matchKeys(exchange.matcher, routingKey, message);
    if (route.queues.length > 0 || route.exchanges.length > 0) return route;
    const alternate = typeof exchange.alternate === "function" ? exchange.alternate() : exchange.alternate;
    return alternate === undefined ? route : { queues: route.queues, exchanges: [alternate] };
  }
}
