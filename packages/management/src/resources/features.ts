import { RABBITMQ_VERSION } from "@warrenmq/base";
import { badRequest } from "../http/errors.js";
import type { Routes } from "../http/routes.js";

/** Those of RabbitMQ's flags that stand for something a client can use here. Tools look for them before they do. */
const FEATURE_FLAGS = Object.entries({
  detailed_queues_endpoint: "GET /api/queues/detailed",
  implicit_default_bindings: "Every queue is bound to the default exchange",
  quorum_queue: "Queues of type quorum",
  user_limits: "Limits on a user's connections and channels",
  virtual_host_metadata: "A vhost's description, tags and default queue type",
}).map(([name, desc]) => ({ name, desc, doc_url: "", state: "enabled", stability: "required", provided_by: "warren" }));

/** What tools ask to learn what the broker can do. */
export function features(routes: Routes): void {
  routes.get("/version", "management", async () => RABBITMQ_VERSION);
  routes.list("/feature-flags", "management", async () => FEATURE_FLAGS);
  routes.put("/feature-flags/:name/enable", "administrator", async ({ params }) => {
    if (!FEATURE_FLAGS.some(({ name }) => name === params.name)) throw badRequest("unsupported");
    return false;
  });
  for (const path of ["/deprecated-features", "/deprecated-features/used", "/extensions"]) {
    routes.list(path, "management", async () => []);
  }
}
