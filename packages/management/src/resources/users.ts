import { z } from "zod";
import type { Context } from "../context.js";
import { answerWith, badRequest } from "../http/errors.js";
import { tags, wholeNumber } from "../http/input.js";
import type { Routes } from "../http/routes.js";

const UserBody = z.object({
  password: z.string().nullish(),
  password_hash: z.string().nullish(),
  hashing_algorithm: z.string().nullish(),
  tags: tags.optional(),
});

const BulkBody = z.object({ users: z.array(z.string()) });

export const LimitBody = z.object({ value: wholeNumber });

export function users(routes: Routes, { admin }: Context): void {
  routes.list("/users", "administrator", () => admin.users.list());

  routes.list("/users/without-permissions", "administrator", async () => {
    const [all, permissions] = await Promise.all([admin.users.list(), admin.permissions.list({})]);
    const permitted = new Set(permissions.map(({ user }) => user));
    return all.filter(({ name }) => !permitted.has(name));
  });

  routes.get("/users/:name", "administrator", ({ params }) => admin.users.get(params.name));

  routes.put("/users/:name", "administrator", async ({ params, body }) => {
    const user = await body(UserBody);
    return admin.users.put(params.name, {
      password: user.password ?? undefined,
      passwordHash: user.password_hash ?? undefined,
      hashingAlgorithm: user.hashing_algorithm ?? undefined,
      tags: user.tags,
    });
  });

  routes.delete("/users/:name", "administrator", ({ params }) => admin.users.delete(params.name));

  routes.action("/users/bulk-delete", "administrator", async ({ body }) =>
    admin.users.deleteAll((await body(BulkBody)).users),
  );

  routes.list("/user-limits/:name?", "administrator", async ({ params: { name } }) => {
    const all = name === undefined ? await admin.users.list() : [await admin.users.get(name)];
    return all
      .filter(({ limits }) => Object.keys(limits).length > 0)
      .map((user) => ({ user: user.name, value: user.limits }));
  });

  routes.put("/user-limits/:name/:limit", "administrator", async ({ params, body }) => {
    const limits = { [params.limit]: (await body(LimitBody)).value };
    await admin.users.setLimits(params.name, limits).catch(answerWith("not_found", badRequest));
    return false;
  });

  routes.delete("/user-limits/:name/:limit", "administrator", ({ params }) =>
    admin.users.clearLimits(params.name, params.limit),
  );
}
