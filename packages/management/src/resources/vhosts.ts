import type { VhostRow } from "@warrenmq/admin";
import { z } from "zod";
import type { Context } from "../context.js";
import { answerWith, HttpError } from "../http/errors.js";
import { tags } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { measureQueues, SampleQuery } from "../statistics/figures.js";
import { measuredRows } from "../statistics/measured-rows.js";
import { describeNodes } from "./nodes.js";
import { LimitBody } from "./users.js";

/** Typed clients send null or an empty string for what they leave out, and old exports say "undefined". */
const optional = <Output>(schema: z.ZodType<Output>, ...blanks: string[]): z.ZodType<Output | undefined> =>
  z.preprocess((value) => ([null, ...blanks].includes(value as string) ? undefined : value), schema.optional());

const VhostBody = z.object({
  description: optional(z.string()),
  tags: optional(tags),
  tracing: optional(z.boolean()),
  default_queue_type: optional(z.enum(["classic", "quorum"]), "", "undefined"),
});

export function vhosts(routes: Routes, context: Context): void {
  const { admin, history } = context;
  const describer = async (): Promise<(row: VhostRow, asked: SampleQuery) => object> => {
    const [nodes] = await Promise.all([describeNodes(context), history.queues.read()]);
    const cluster_state = Object.fromEntries(nodes.map(({ name, running }) => [name, running ? "running" : "stopped"]));
    return ({ name, ...metadata }, asked) => {
      const { backlog, flow } = measureQueues(history.queues.ofVhosts([name]), asked);
      const message_stats = { ...flow, ...history.traffic.messagesOf([name], asked) };
      return {
        name,
        ...metadata,
        metadata,
        tracing: admin.vhosts.isTracing(name),
        cluster_state,
        ...backlog,
        message_stats,
      };
    };
  };

  routes.list("/vhosts", "management", async (call) => {
    const rows = (await admin.vhosts.list()).filter(({ name }) => call.caller.mayWatch(name));
    return measuredRows(call, rows, await describer());
  });

  routes.get("/vhosts/:name", "administrator", async ({ params, query }) => {
    const row = await admin.vhosts.get(params.name);
    return (await describer())(row, query(SampleQuery));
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

  routes.delete("/vhosts/:name", "administrator", ({ params }) =>
    admin.vhosts
      .delete(params.name)
      .catch(answerWith("precondition_failed", (reason) => new HttpError(412, "precondition_failed", reason))),
  );

  const protection = "/vhosts/:vhost/deletion/protection";
  routes.action(protection, "administrator", ({ params }) => admin.vhosts.setProtected(params.vhost, true));
  routes.delete(protection, "administrator", ({ params }) => admin.vhosts.setProtected(params.vhost, false));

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
