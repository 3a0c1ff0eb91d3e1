import { isLoopback } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import { encodeProperties } from "@warrenmq/wire";
import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import type { Context } from "../context.js";
import { within } from "../http/deadline.js";
import { check, wholeNumber } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import { clientAddress } from "../security/browser.js";
import { takeMessages } from "./get.js";
import { publishOne } from "./publish.js";

const PRIMARY_TIMEOUT_MS = 1500;
const ALIVENESS_QUEUE = "aliveness-test";

const DAY_MS = 86_400_000;
const DAYS_IN = { days: 1, weeks: 7, months: 30, years: 365 } as const;

const PortParams = z.object({ port: wholeNumber });
const ExpiryParams = z.object({ within: wholeNumber, unit: z.enum(["days", "weeks", "months", "years"]) });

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
  // The catalog is the metadata store, and a queue's leader is the primary that holds it.
  "metadata-store/initialized": silentPrimaries,
  "metadata-store/initialized/with-data": silentPrimaries,
  "quorum-queues-without-elected-leaders/all-vhosts": silentPrimaries,
  "quorum-queues-without-elected-leaders/all-vhosts/pattern/:pattern": silentPrimaries,
  "quorum-queues-without-elected-leaders/vhost/:name": silentPrimaries,
  "quorum-queues-without-elected-leaders/vhost/:name/pattern/:pattern": silentPrimaries,
  "reached-target-cluster-size": silentPrimaries,
  // Asked before stopping a node. No server is a member of any queue's quorum.
  "node-is-quorum-critical": () => [],
  progress: async (context) => [...(await ready(context)), ...(await alarms(context))],
};

function verdict(reply: FastifyReply, problems: readonly string[]): Api.Health {
  if (problems.length === 0) return { status: "ok" };
  reply.code(503);
  return { status: "failed", reason: problems.join(" ") };
}

export function health(routes: Routes, context: Context): void {
  for (const [name, findProblems] of Object.entries(CHECKS)) {
    routes.get(`/health/checks/${name}`, "management", async ({ reply }) =>
      verdict(reply, await findProblems(context)),
    );
  }

  routes.get("/health/checks/port-listener/:port", "management", async ({ params, reply }) => {
    const ports = context.listeners.map(({ port }) => port);
    const { port } = check(PortParams, params);
    const isOpen = ports.includes(port);
    return { ...verdict(reply, isOpen ? [] : ["No active listener"]), [isOpen ? "port" : "missing"]: port, ports };
  });

  routes.get("/health/checks/certificate-expiration/:within/:unit", "management", async ({ params, reply }) => {
    const { within: count, unit } = check(ExpiryParams, params);
    const expiresAt = context.certificate?.validToDate;
    const isDue = expiresAt && expiresAt.getTime() < Date.now() + count * DAYS_IN[unit] * DAY_MS;
    return verdict(reply, isDue ? [`The certificate expires at ${expiresAt.toISOString()}.`] : []);
  });

  routes.get("/healthchecks/node/:name?", "management", async ({ reply }) => verdict(reply, await ready(context)));

  routes.get("/health/checks/protocol-listener/:names", "management", async ({ params, reply }) => {
    const protocols: string[] = context.listeners.map(({ protocol }) => protocol);
    const wanted = params.names
      .toLowerCase()
      .split(",")
      .map((name) => name.replace(/^amqp0-?9-?1$/, "amqp").replace("amqps", "amqp/ssl"));
    const missing = wanted.filter((name) => !protocols.includes(name));
    if (missing.length === 0) return { ...verdict(reply, []), protocols };
    return { ...verdict(reply, ["No active listener"]), missing, protocols };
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
