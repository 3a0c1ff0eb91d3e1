import { listParameters } from "@warrenmq/admin";
import { z } from "zod";
import type { Context } from "../context.js";
import { badRequest, found } from "../http/errors.js";
import { check } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { PolicyBody } from "./policies.js";

const ValueBody = z.object({ value: z.unknown().refine((value) => value !== undefined, "expected a value") });
const NameBody = z.object({ name: z.string() });

export function parameters(routes: Routes, { admin }: Context): void {
  const { globalParameters } = admin;

  routes.get("/cluster-name", "management", async () => ({ name: await globalParameters.clusterName() }));
  routes.put("/cluster-name", "administrator", async ({ body }) => {
    await globalParameters.setClusterName((await body(NameBody)).name);
    return false;
  });

  routes.list("/global-parameters", "policymaker", () => globalParameters.list());
  routes.get("/global-parameters/:name", "policymaker", async ({ params }) =>
    found(await globalParameters.find(params.name)),
  );
  routes.put("/global-parameters/:name", "administrator", async ({ params, body }) =>
    globalParameters.set({ name: params.name, value: (await body(ValueBody)).value }),
  );
  routes.delete("/global-parameters/:name", "administrator", ({ params }) => globalParameters.clear(params.name));

  const matching = async (wanted: { component?: string; vhost?: string; name?: string }) =>
    (await listParameters(admin, wanted.vhost)).filter(
      ({ component, name }) => component === (wanted.component ?? component) && name === (wanted.name ?? name),
    );
  for (const path of ["/parameters/:component?", "/parameters/:component/:vhost"]) {
    routes.list(path, "policymaker", async ({ caller, params }) => caller.visible(await matching(params)));
  }
  const one = "/parameters/:component/:vhost/:name";
  routes.get(one, "policymaker", async ({ params }) => found((await matching(params))[0]));

  // Both components are what holds a vhost's own users in check, so a policymaker cannot change them.
  routes.put(one, "administrator", async ({ params: { component, vhost, name }, body }) => {
    const { value } = await body(ValueBody);
    if (component === "operator_policy")
      return admin.operatorPolicies.set({ ...check(PolicyBody, value), vhost, name });
    if (component !== "vhost-limits") throw badRequest(`Warren has no '${component}' parameters`);
    const isNew = (await matching({ component, vhost })).length === 0;
    await admin.vhosts.replaceLimits(vhost, value);
    return isNew;
  });
  routes.delete(one, "administrator", async ({ params }) => {
    const { component, vhost, name } = found((await matching(params))[0]);
    await (component === "operator_policy"
      ? admin.operatorPolicies.clear(vhost, name)
      : admin.vhosts.clearLimits(vhost));
  });
}
