import { isLoopback } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import { encodeProperties } from "@warrenmq/wire";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { Context } from "../context.js";
import { within } from "../http/deadline.js";
import type { Routes } from "../http/routes.js";
import { clientAddress } from "../security/browser.js";
import { takeMessages } from "./get.js";
import { publishOne } from "./publish.js";

const PRIMARY_TIMEOUT_MS = 1500;
const ALIVENESS_QUEUE = "aliveness-test";

/** Each check gives what is wrong, in sentences. */
type Check = (context: Context) => string[] | Promise<string[]>;

const alarms: Check = ({ broker }) => broker.redis.alarms().map(({ message }) => message);

const inService: Check = ({ isDraining }) => (isDraining ? ["This server is shutting down."] : []);

const silentPrimaries: Check = ({ broker }) =>
  within(PRIMARY_TIMEOUT_MS, broker.redis.describeNodes()).then(
    (nodes) => nodes.filter(({ error }) => error).map(({ address }) => `Redis at ${address} cannot be reached.`),
    (error: Error) => [error.message],
  );

/** A full Redis does not count: consumers must still be let in, to drain it. */
const ready: Check = async (context) => [
  ...(await inService(context)),
  ...(context.broker.isMakingProgress ? [] : ["This server's background work has stalled."]),
  ...(await silentPrimaries(context)),
];

const CHECKS: Record<string, Check> = {
  alarms,
  "local-alarms": alarms,
  "is-in-service": inService,
  "ready-to-serve-clients": ready,
  "virtual-hosts": silentPrimaries,
  progress: async (context) => [...(await ready(context)), ...(await alarms(context))],
};

function verdict(reply: FastifyReply, problems: readonly string[]): Api.Health {
  if (problems.length === 0) return { status: "ok" };
  reply.code(503);
  return { status: "failed", reason: problems.join(" ") };
}

export function health(routes: Routes, context: Context): void {
  for (const [name, check] of Object.entries(CHECKS)) {
    routes.get(`/health/checks/${name}`, "management", async ({ reply }) => verdict(reply, await check(context)));
  }

  routes.get("/health/checks/port-listener/:port", "management", async ({ params, reply }) => {
    const ports = context.listeners.map(({ port }) => port);
    return { ...verdict(reply, ports.includes(Number(params.port)) ? [] : ["No active listener"]), ports };
  });

  routes.get("/health/checks/protocol-listener/:names", "management", async ({ params, reply }) => {
    const protocols: string[] = context.listeners.map(({ protocol }) => protocol);
    const wanted = params.names
      .toLowerCase()
      .split(",")
      .map((name) => name.replace(/^amqp0-?9-?1$/, "amqp").replace("amqps", "amqp/ssl"));
    return {
      ...verdict(reply, wanted.every((name) => protocols.includes(name)) ? [] : ["No active listener"]),
      protocols,
    };
  });

  routes.get("/aliveness-test/:vhost", "management", async ({ caller, params, reply }) => {
    const rights = await caller.rightsIn(params.vhost);
    rights.check("configure", "queue", ALIVENESS_QUEUE);
    rights.check("write", "exchange", "");
    rights.check("read", "queue", ALIVENESS_QUEUE);
    const vhost = context.broker.vhost(params.vhost);
    await vhost.queues.declare({ name: ALIVENESS_QUEUE, durable: false });
    const message = {
      exchange: "",
      routingKey: ALIVENESS_QUEUE,
      properties: encodeProperties({}),
      body: Buffer.from("test"),
    };
    await publishOne(context.broker, params.vhost, message);
    const taken = await takeMessages(context.broker, params.vhost, ALIVENESS_QUEUE, 1, "ack");
    return verdict(reply, taken.length === 1 ? [] : ["The test message did not come back."]);
  });
}

/** For orchestrators and load balancers, which have no login. */
export function serveProbes(app: FastifyInstance, context: Context): void {
  // However many strangers ask at once, Redis is asked once.
  let running: Promise<string[]> | undefined;

  app.get("/health/live", async () => ({ status: "ok" }));

  app.get("/health/ready", async (request, reply) => {
    running ??= Promise.resolve(ready(context)).finally(() => {
      running = undefined;
    });
    const { status, reason } = verdict(reply, await running);
    return isLoopback(clientAddress(request)) ? { status, reason } : { status };
  });
}
