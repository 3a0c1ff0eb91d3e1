import type { ExchangeRow } from "@warrenmq/admin";
import { z } from "zod";
import type { Context } from "../context.js";
import { flag } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { needs } from "../security/needs.js";
import { SampleQuery } from "../statistics/figures.js";
import { measuredRows } from "../statistics/measured-rows.js";
import { DeclarationBody, DeleteQuery } from "./queues.js";

const ExchangeBody = DeclarationBody.extend({ type: z.string(), internal: flag.transform(Boolean) });

/** A path cannot hold the default exchange's empty name. */
export const exchangeNamed = (segment: string): string => (segment === "amq.default" ? "" : segment);

export function exchanges(routes: Routes, { admin: { topology }, history }: Context): void {
  const exchangeJson = (row: ExchangeRow, asked: SampleQuery): object => ({
    ...row,
    message_stats: history.traffic.ofExchange(row.vhost, row.name, asked),
  });

  routes.list("/exchanges/:vhost?", "management", async (call) =>
    measuredRows(call, call.caller.visible(await topology.exchanges(call.params.vhost)), exchangeJson),
  );

  routes.get("/exchanges/:vhost/:name", "management", async ({ params, query }) =>
    exchangeJson(await topology.exchange(params.vhost, exchangeNamed(params.name)), query(SampleQuery)),
  );

  routes.put("/exchanges/:vhost/:name", needs("configure", "exchange"), async ({ caller, params, body }) => {
    const exchange = { ...(await body(ExchangeBody)), vhost: params.vhost, name: exchangeNamed(params.name) };
    const rights = await caller.rightsIn(exchange.vhost);
    rights.checkOnward("exchange", exchange.name, exchange.arguments["alternate-exchange"]);
    return topology.declareExchange(exchange);
  });

  routes.delete("/exchanges/:vhost/:name", "management", async ({ caller, params, query }) => {
    const name = exchangeNamed(params.name);
    (await caller.rightsIn(params.vhost)).check("configure", "exchange", name);
    await topology.deleteExchange(params.vhost, name, { ifUnused: query(DeleteQuery)["if-unused"] });
  });
}
