import { forEachInTurns, mapInTurns } from "@warrenmq/base";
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
export async function traceRoute(
  find: (name: string) => TracedExchange | undefined,
  start: string,
  routingKey: string,
  message: Routable,
): Promise<Trace> {
  const trace: Trace = { bindings: [], alternates: [] };
  const reached = new Set([start]);
  for (const source of reached) {
    const exchange = find(source);
    if (!exchange) continue;
    const matcher = createMatcher(exchange.definition);
    await forEachInTurns(exchange.bindings, (binding) => matcher.add(binding));
    const route = matchKeys(matcher, routingKey, message);
    const reachedByAll = { queue: new Set(route.queues), exchange: new Set(route.exchanges) };
    // A binding must match alone and also among the others, since consistent hashing picks one of them.
    const followed = await mapInTurns(exchange.bindings, (binding) => {
      if (!reachedByAll[binding.destinationType].has(binding.destination)) return undefined;
      const alone = createMatcher(exchange.definition);
      alone.add(binding);
      return leadsTo(matchKeys(alone, routingKey, message), binding) ? binding : undefined;
    });
    for (const binding of followed) trace.bindings.push(binding);
    for (const next of route.exchanges) reached.add(next);
    if (followed.length === 0 && exchange.alternate !== undefined) {
      trace.alternates.push({ source, destination: exchange.alternate });
      reached.add(exchange.alternate);
    }
  }
  return trace;
}
