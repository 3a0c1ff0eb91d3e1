import { MAX_DEFINITIONS_BYTES, parseDefinitionsFile } from "@warrenmq/admin";
import type { Context } from "../context.js";
import { badRequest } from "../http/errors.js";
import type { Call, Routes } from "../http/routes.js";

/** The document is the body, or the `file` field of a form, as `curl -F` sends it. */
async function uploaded({ request, bytes }: Pick<Call, "request" | "bytes">): Promise<Buffer> {
  const type = request.headers["content-type"];
  if (!type?.startsWith("multipart/form-data")) return bytes;
  const form = await new Response(bytes, { headers: { "content-type": type } }).formData().catch(() => undefined);
  const file = form?.get("file");
  if (!file) throw badRequest("The form must hold the definitions in a field named 'file'");
  return Buffer.from(await new Blob([file]).arrayBuffer());
}

export function definitions(routes: Routes, { admin }: Context): void {
  routes.get("/definitions/:vhost?", "administrator", ({ params }) => admin.definitions.export(params.vhost));

  routes.post("/definitions/:vhost?", { role: "administrator", maxBodyBytes: MAX_DEFINITIONS_BYTES }, async (call) => {
    const document = parseDefinitionsFile(await uploaded(call));
    const { warnings } = await admin.definitions.import(document, call.params.vhost);
    if (warnings.length > 0) return { warnings };
    call.reply.code(204);
    return undefined;
  });
}
