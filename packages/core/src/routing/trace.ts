import { forEachInTurns, mapInTurns } from "@warrenmq/base";
import type { Binding, ExchangeDefinition } from "../model/definitions.js";
import { routingTypeOf } from "../rules/exchange-arguments.js";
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

async function routeBy(
  definition: ExchangeDefinition,
  bindings: readonly Binding[],
  routingKey: string,
  message: Routable,
): Promise<Route> {
  const matcher = createMatcher(definition);
  await forEachInTurns(bindings, (binding) => matcher.add(binding));
  return matchKeys(matcher, routingKey, message);
}

/** The bindings that a message follows. A hash follows all those of the one destination that it picks. */
async function followedIn(
  { definition, bindings }: TracedExchange,
  routingKey: string,
  message: Routable,
): Promise<Binding[]> {
  if (routingTypeOf(definition) === "x-consistent-hash") {
    const { queues, exchanges } = await routeBy(definition, bindings, routingKey, message);
    return bindings.filter((each) =>
      (each.destinationType === "queue" ? queues : exchanges).includes(each.destination),
    );
  }
  // With a queue of its own for each binding, one match names all that it follows.
  let count = 0;
  const numbered = await mapInTurns(
    bindings,
    (binding): Binding => ({ ...binding, destinationType: "queue", destination: String(count++) }),
  );
  const matched = new Set((await routeBy(definition, numbered, routingKey, message)).queues);
  return bindings.filter((_, index) => matched.has(String(index)));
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
    const followed = await followedIn(exchange, routingKey, message);
    for (const binding of followed) {
      trace.bindings.push(binding);
      if (binding.destinationType === "exchange") reached.add(binding.destination);
    }
    if (followed.length === 0 && exchange.alternate !== undefined) {
      trace.alternates.push({ source, destination: exchange.alternate });
      reached.add(exchange.alternate);
    }
  }
  return trace;
}
