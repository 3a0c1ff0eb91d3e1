// A Fastify service that queues emails and sends them. On SIGTERM it finishes its requests, and then its jobs.
import { setTimeout as sleep } from "node:timers/promises";
import Fastify from "fastify";
import { connect, defineQueue } from "warrenmq";
import { z } from "zod";

const Email = z.object({ to: z.email() });
const emails = defineQueue("emails", { schema: Email });

const app = Fastify({ logger: true });
const broker = await connect(undefined, { logger: app.log });
// Fastify runs this once the requests in flight, which may still publish, have ended.
app.addHook("onClose", () => broker.close());

app.post("/emails", { schema: { body: z.toJSONSchema(Email, { target: "draft-7" }) } }, async (request, reply) => {
  await broker.send(emails, request.body);
  return reply.code(202).send();
});
app.get("/ready", async (_, reply) => {
  const health = await broker.health();
  return reply.code(health.healthy ? 200 : 503).send(health);
});

await broker.consume(emails, { concurrency: 10 }, async ({ body, signal }) => {
  app.log.info(`sending to ${body.to}`);
  await sleep(500, undefined, { signal });
  app.log.info(`sent to ${body.to}`);
});

for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => void app.close());
const { PORT = "3000" } = process.env;
await app.listen({ port: Number(PORT), host: "127.0.0.1" });
