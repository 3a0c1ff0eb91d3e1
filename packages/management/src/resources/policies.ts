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
  routes.list("/policies/:vhost?", "management", async ({ caller, params }) =>
    caller.visible(await admin.policies.list(params.vhost)),
  );

  routes.get("/policies/:vhost/:name", "management", async ({ params }) =>
    found((await admin.policies.list(params.vhost)).find(({ name }) => name === params.name)),
  );

  routes.put("/policies/:vhost/:name", "policymaker", async ({ params, body }) =>
    admin.policies.set({ ...(await body(PolicyBody)), ...params }),
  );

  routes.delete("/policies/:vhost/:name", "policymaker", ({ params }) =>
    admin.policies.clear(params.vhost, params.name),
  );
}
