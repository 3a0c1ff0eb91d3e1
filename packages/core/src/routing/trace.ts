import type { Binding, ExchangeDefinition } from "../model/definitions.js";
import type { Routable, Route } from "./matcher.js";
import { createMatcher, matchKeys } from "./router.js";

export interface TracedExchange {
  readonly definition: ExchangeDefinition;
  readonly alternate: string | undefined;
  readonly bindings: readonly Binding[];
}

export interface Trace {
  readonly bindings: Binding[];
  readonly alternates: { readonly source: string; readonly destination: string }[];
}

function leadsTo(route: Route, binding: Binding): boolean {
  return (binding.destinationType === "queue" ? route.queues : route.exchanges).includes(binding.destination);
}

/** The bindings and alternates that a message would follow. For showing people: it compiles each exchange anew. */
export function traceRoute(
  find: (name: string) => TracedExchange | undefined,
  start: string,
  routingKey: string,
  message: Routable,
): Trace {
  const trace: Trace = { bindings: [], alternates: [] };
  const reached = new Set([start]);
  for (const source of reached) {
    const exchange = find(source);
    if (!exchange) continue;
    const routeThrough = (bindings: readonly Binding[]): Route => {
      const matcher = createMatcher(exchange.definition);
      for (const binding of bindings) matcher.add(binding);
      return matchKeys(matcher, routingKey, message);
    };
    // A binding must match alone and also among the others, since consistent hashing picks one of them.
    const route = routeThrough(exchange.bindings);
    const followed = exchange.bindings.filter((one) => leadsTo(routeThrough([one]), one) && leadsTo(route, one));
    for (const binding of followed) trace.bindings.push(binding);
    for (const next of route.exchanges) reached.add(next);
    if (followed.length === 0 && exchange.alternate !== undefined) {
      trace.alternates.push({ source, destination: exchange.alternate });
      reached.add(exchange.alternate);
    }
  }
  return trace;
}
