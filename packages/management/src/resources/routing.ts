import type { BindingRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import { table } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { exchangeNamed } from "./exchanges.js";

/** More would not make a readable picture. */
const MAX_LINKS = 60;

const RouteBody = z.object({ routing_key: z.string().default(""), headers: table, properties: table });

const identity = (link: Omit<BindingRow, "vhost">): string =>
  JSON.stringify([link.source, link.destination_type, link.destination, link.routing_key, link.arguments]);

/** The links worth drawing: first those followed, then others that `start` leads to, then the rest of the vhost. */
function choose(links: Api.RouteLink[], start: string): Api.RouteLink[] {
  const onward = new Map<string, Set<string>>();
  for (const { source, destination, destination_type } of links) {
    if (destination_type === "exchange") onward.set(source, (onward.get(source) ?? new Set<string>()).add(destination));
  }
  const reachable = new Set([start]);
  for (const name of reachable) for (const next of onward.get(name) ?? []) reachable.add(next);
  const rank = (link: Api.RouteLink): number => (link.followed ? 0 : reachable.has(link.source) ? 1 : 2);
  // While all fit, their order does not depend on the message, so the picture holds still as a key is typed.
  if (links.length <= MAX_LINKS) return links;
  return [0, 1, 2]
    .flatMap((wanted) => links.filter((link) => rank(link) === wanted).slice(0, MAX_LINKS))
    .slice(0, MAX_LINKS);
}

export function routing(routes: Routes, { admin: { topology } }: Context): void {
  routes.post(
    "/exchanges/:vhost/:name/route",
    { role: "management", isLogged: false },
    async ({ params: { vhost, name }, body }): Promise<Api.Route> => {
      const start = exchangeNamed(name);
      const message = await body(RouteBody);
      const [trace, bindings, exchanges] = await Promise.all([
        topology.trace(vhost, start, message.routing_key, { headers: message.headers, ...message.properties }),
        topology.bindings(vhost),
        topology.exchanges(vhost),
      ]);
      const followed = new Set(await mapInTurns(trace.bindings, identity));
      const sources = new Set(trace.bindings.map(({ source }) => source));
      const shown = bindings.filter(({ source }) => source !== "" || start === "");
      const links: Api.RouteLink[] = await mapInTurns(shown, (binding) => ({
        ...binding,
        alternate: false,
        followed: sources.has(binding.source) && followed.has(identity(binding)),
      }));
      const diverted = new Set(trace.alternates.map(({ source }) => source));
      for (const { name: source, alternate_exchange: destination } of exchanges) {
        if (destination === null) continue;
        links.push({
          source,
          destination,
          destination_type: "exchange",
          routing_key: "",
          arguments: {},
          alternate: true,
          followed: diverted.has(source),
        });
      }
      const chosen = choose(links, start);
      const drawn = new Set([start, ...chosen.flatMap((link) => [link.source, link.destination])]);
      return {
        queues: trace.queues.toSorted(),
        exchanges: exchanges.filter((exchange) => drawn.has(exchange.name)).map(({ name, type }) => ({ name, type })),
        links: chosen,
        links_omitted: links.length - chosen.length,
      };
    },
  );
}
