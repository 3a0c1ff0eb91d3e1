import { Bridges, Schedules } from "@warrenmq/bullmq";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import { table, wholeNumber } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { exchangeNamed } from "./exchanges.js";
import { authorizedMessage } from "./publish.js";

const ScheduleBody = z.object({
  cron: z.string().optional(),
  time_zone: z.string().optional(),
  every_ms: wholeNumber.optional(),
  exchange: z.string().default("").transform(exchangeNamed),
  routing_key: z.string().default(""),
  payload: z.string().default(""),
  properties: table,
});

export function schedules(routes: Routes, { broker }: Context): void {
  const recurring = new Schedules(broker);
  const bridges = new Bridges(broker);

  routes.list(
    "/schedules/:vhost?",
    "policymaker",
    async ({ caller, params }): Promise<Api.Schedule[]> => caller.visible(await recurring.list(params.vhost)),
  );

  routes.get("/schedules/:vhost/:name", "policymaker", async ({ params }) =>
    found((await recurring.list(params.vhost)).find(({ name }) => name === params.name)),
  );

  routes.put("/schedules/:vhost/:name", "policymaker", async ({ caller, params, body }) => {
    const schedule = { ...(await body(ScheduleBody)), ...params };
    await authorizedMessage(caller, schedule, { ...schedule, payload_encoding: "string" });
    return recurring.set(schedule);
  });

  routes.delete("/schedules/:vhost/:name", "policymaker", ({ params }) => recurring.clear(params.vhost, params.name));

  // A bridge reaches into a Redis, which no HTTP user is trusted with, so only mqctl sets one.
  routes.list(
    "/bridges/:vhost?",
    "policymaker",
    async ({ caller, params }): Promise<Api.Bridge[]> => caller.visible(await bridges.list(params.vhost)),
  );
}
