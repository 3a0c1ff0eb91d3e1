import { z } from "zod";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import { table, wholeNumber } from "../http/input.js";
import type { Routes } from "../http/routes.js";

export const PolicyBody = z.object({
  pattern: z.string(),
  definition: table,
  priority: wholeNumber.nullish().transform((priority) => priority ?? 0),
  "apply-to": z
    .string()
    .nullish()
    .transform((target) => target ?? "all"),
});

export function policies(routes: Routes, { admin }: Context): void {
  for (const [path, store, reader, writer] of [
    ["/policies", admin.policies, "management", "policymaker"],
    ["/operator-policies", admin.operatorPolicies, "administrator", "administrator"],
  ] as const) {
    routes.list(`${path}/:vhost?`, "management", async ({ caller, params }) =>
      caller.visible(await store.list(params.vhost)),
    );

    routes.get(`${path}/:vhost/:name`, reader, async ({ params }) =>
      found((await store.list(params.vhost)).find(({ name }) => name === params.name)),
    );

    routes.put(`${path}/:vhost/:name`, writer, async ({ params, body }) =>
      store.set({ ...(await body(PolicyBody)), ...params }),
    );

    routes.delete(`${path}/:vhost/:name`, writer, ({ params }) => store.clear(params.vhost, params.name));
  }
}
