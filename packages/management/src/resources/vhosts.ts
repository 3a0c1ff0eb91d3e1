import type { VhostRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import { z } from "zod";
import type { Context } from "../context.js";
import { tags } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { measure } from "../statistics/figures.js";
import { LimitBody } from "./users.js";

const VhostBody = z.object({
  description: z.string().optional(),
  tags: tags.optional(),
  tracing: z.boolean().optional(),
  default_queue_type: z
    .enum(["classic", "quorum"])
    .nullish()
    .transform((type) => type ?? undefined),
});

export function vhosts(routes: Routes, { admin, history }: Context): void {
  const complete = async (rows: readonly VhostRow[]): Promise<object[]> => {
    await history.readAll();
    return mapInTurns(rows, ({ name, ...metadata }) => {
      const { backlog, flow } = measure(history.ofVhosts((vhost) => vhost === name));
      return { name, ...metadata, metadata, tracing: admin.vhosts.isTracing(name), ...backlog, message_stats: flow };
    });
  };

  routes.list("/vhosts", "management", async ({ caller }) => ({
    rows: (await admin.vhosts.list()).filter(({ name }) => caller.mayWatch(name)),
    complete,
  }));

  routes.get("/vhosts/:name", "administrator", async ({ params }) => {
    const [vhost = {}] = await complete([await admin.vhosts.get(params.name)]);
    return vhost;
  });

  routes.put("/vhosts/:name", "administrator", async ({ caller, params, body }) => {
    const { tracing, ...changes } = await body(VhostBody);
    const created = await admin.vhosts.put(params.name, changes);
    if (tracing !== undefined) await admin.vhosts.setTracing(params.name, tracing);
    // As in RabbitMQ, whoever adds a vhost over HTTP may use it.
    const everything = { configure: ".*", write: ".*", read: ".*" };
    if (created && !caller.user.token)
      await admin.permissions.set({ user: caller.name, vhost: params.name, ...everything });
    return created;
  });

  routes.delete("/vhosts/:name", "administrator", ({ params }) => admin.vhosts.delete(params.name));

  routes.list("/vhost-limits/:vhost?", "management", async ({ caller, params }) =>
    caller.visible(await admin.vhosts.listLimits()).filter(({ vhost }) => vhost === (params.vhost ?? vhost)),
  );

  routes.put("/vhost-limits/:vhost/:limit", "administrator", async ({ params, body }) => {
    await admin.vhosts.setLimits(params.vhost, { [params.limit]: (await body(LimitBody)).value });
    return false;
  });

  routes.delete("/vhost-limits/:vhost/:limit", "administrator", ({ params }) =>
    admin.vhosts.clearLimits(params.vhost, params.limit),
  );
}
