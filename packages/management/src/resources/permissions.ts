import { z } from "zod";
import type { Context } from "../context.js";
import { answerWith, badRequest, found, notFound } from "../http/errors.js";
import type { Routes } from "../http/routes.js";

const PermissionBody = z.object({ configure: z.string(), write: z.string(), read: z.string() });
const TopicPermissionBody = z.object({ exchange: z.string(), write: z.string(), read: z.string() });

const GRANTING = { role: "administrator", isVhostUnchecked: true } as const;

export function permissions(routes: Routes, { admin }: Context): void {
  const { permissions } = admin;

  for (const path of ["/permissions", "/vhosts/:vhost/permissions", "/users/:user/permissions"]) {
    routes.list(path, "administrator", ({ params }) => permissions.list(params));
  }
  routes.get("/permissions/:vhost/:user", "administrator", async ({ params }) =>
    found((await permissions.list(params))[0]),
  );
  routes.put("/permissions/:vhost/:user", GRANTING, async ({ params, body }) =>
    permissions.set({ ...(await body(PermissionBody)), ...params }).catch(answerWith("not_found", badRequest)),
  );
  routes.delete("/permissions/:vhost/:user", "administrator", ({ params }) =>
    permissions.clear(params.user, params.vhost),
  );

  for (const path of ["/topic-permissions", "/vhosts/:vhost/topic-permissions", "/users/:user/topic-permissions"]) {
    routes.list(path, "administrator", ({ params }) => permissions.listTopics(params));
  }
  routes.list("/topic-permissions/:vhost/:user/:exchange?", "administrator", async ({ params }) => {
    const rows = (await permissions.listTopics(params)).filter(
      ({ exchange }) => exchange === (params.exchange ?? exchange),
    );
    if (rows.length === 0) throw notFound();
    return rows;
  });
  routes.put("/topic-permissions/:vhost/:user", GRANTING, async ({ params, body }) =>
    permissions
      .setTopic({ ...(await body(TopicPermissionBody)), ...params })
      .catch(answerWith("not_found", badRequest)),
  );
  routes.delete("/topic-permissions/:vhost/:user/:exchange?", "administrator", ({ params }) =>
    permissions.clearTopics(params.user, params.vhost, params.exchange),
  );
}
