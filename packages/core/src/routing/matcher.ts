import type { Properties } from "@warrenmq/wire";
import type { Binding } from "../model/definitions.js";

export interface Routable {
  /** The keys in the CC and BCC headers. */
  readonly extraKeys: readonly string[];
  /** Decoded lazily, so only exchanges that route by properties call it. */
  properties(): Properties;
}

/** Where one exchange sends a message. Names are distinct. Never changed once made, so it can be shared. */
export interface Route {
  readonly queues: readonly string[];
  readonly exchanges: readonly string[];
}

export const NOWHERE: Route = { queues: [], exchanges: [] };

/** The compiled bindings of one exchange. A binding is added at most once, and removed as the same object. */
export interface Matcher {
  /** Whether CC and BCC keys can change the result. */
  readonly readsExtraKeys: boolean;
  add(binding: Binding): void;
  remove(binding: Binding): void;
  match(routingKey: string, message: Routable): Route;
}

export function routeOf(bindings: Iterable<Binding>): Route {
  const queues = new Set<string>();
  const exchanges = new Set<string>();
  for (const binding of bindings) (binding.destinationType === "queue" ? queues : exchanges).add(binding.destination);
  return { queues: [...queues], exchanges: [...exchanges] };
}

export function mergeRoutes(routes: readonly Route[]): Route {
  if (routes.length <= 1) return routes[0] ?? NOWHERE;
  const queues = new Set<string>();
  const exchanges = new Set<string>();
  for (const route of routes) {
    for (const queue of route.queues) queues.add(queue);
    for (const exchange of route.exchanges) exchanges.add(exchange);
  }
  return { queues: [...queues], exchanges: [...exchanges] };
}

/** Bindings that match together. Their route is built on first use after a change. */
export class BindingGroup {
  readonly #bindings = new Set<Binding>();
  #route: Route | undefined;

  get isEmpty(): boolean {
    return this.#bindings.size === 0;
  }

  get route(): Route {
    this.#route ??= routeOf(this.#bindings);
    return this.#route;
  }

  add(binding: Binding): void {
    this.#bindings.add(binding);
    this.#route = undefined;
  }

  remove(binding: Binding): void {
    this.#bindings.delete(binding);
    this.#route = undefined;
  }
}
