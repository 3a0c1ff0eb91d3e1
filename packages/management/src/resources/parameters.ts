import { badRequest } from "../http/errors.js";
import type { Routes } from "../http/routes.js";

const ABSENT = [
  ["/parameters", "/:component/:vhost/:name", "Warren has no shovel, federation or other plugins to take parameters"],
  ["/global-parameters", "/:name", "Warren has no global parameters"],
  ["/operator-policies", "/:vhost/:name", "Warren has no operator policies; set a policy instead"],
] as const;

/** Tools that take stock of a broker list these, so there are none rather than no such address. */
export function parameters(routes: Routes): void {
  for (const [path, one, reason] of ABSENT) {
    routes.list(path, "policymaker", async () => []);
    routes.put(path + one, "policymaker", () => Promise.reject(badRequest(reason)));
  }
}
