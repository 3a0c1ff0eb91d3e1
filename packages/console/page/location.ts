import { createStore } from "./store.js";

export interface Place {
  segments: string[];
  query: URLSearchParams;
}

function currentPlace(): Place {
  const [path = "", query] = location.hash.slice(2).split("?");
  try {
    return { segments: path.split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    // A mistyped percent sign names no page.
    return { segments: [path], query: new URLSearchParams() };
  }
}

export const place = createStore(currentPlace());
addEventListener("hashchange", () => place.set(currentPlace()));

/** Builds a path in which every interpolated name is escaped. */
export function path(literals: TemplateStringsArray, ...names: string[]): string {
  return String.raw(literals, ...names.map(encodeURIComponent));
}

/** Keeps a search, page or tab in the address, so that reload, Back and shared links restore it. */
export function setQuery(changes: Record<string, string>): void {
  const { query } = currentPlace();
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, "", `${location.hash.split("?")[0] || "#/"}${query.size ? `?${query}` : ""}`);
  place.set(currentPlace());
}

export const queueLink = (vhost: string, name: string): string => path`#/queues/${vhost}/${name}`;

export const routingLink = (vhost: string, exchange: string): string =>
  path`#/routing?vhost=${vhost}&exchange=${exchangeInPath(exchange)}`;

export const exchangeInPath = (name: string): string => name || "amq.default";
