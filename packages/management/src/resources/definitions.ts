import { MAX_DEFINITIONS_BYTES } from "@warrenmq/admin";
import type { Context } from "../context.js";
import { readUpload } from "../definitions/upload.js";
import type { Routes } from "../http/routes.js";

export function definitions(routes: Routes, { admin }: Context): void {
  const upload = { role: "administrator", maxBodyBytes: MAX_DEFINITIONS_BYTES } as const;

  for (const path of ["/definitions/:vhost?", "/all-configuration"] as "/definitions/:vhost?"[]) {
    routes.get(path, "administrator", ({ params }) => admin.definitions.export(params.vhost));

    routes.post(path, upload, async ({ bytes, params, request, reply }) => {
      const document = await readUpload({ bytes, contentType: request.headers["content-type"] });
      const { warnings } = await admin.definitions.import(document, params.vhost);
      if (warnings.length > 0) return { warnings };
      reply.code(204);
      return undefined;
    });
  }
}
