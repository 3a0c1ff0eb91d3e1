import { X509Certificate } from "node:crypto";
import type { Server, ServerOptions } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { fastifyStatic } from "@fastify/static";
import { AccessControl, Admin, type TokenVerifier } from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import { consoleRoot } from "@warrenmq/console";
import type { Broker } from "@warrenmq/core";
import type { FastifyInstance } from "fastify";
import type { Context, Listener } from "./context.js";
import { createApp } from "./http/app.js";
import { Routes } from "./http/routes.js";
import { serveMetrics } from "./metrics/metrics.js";
import { bindings } from "./resources/bindings.js";
import { connections } from "./resources/connections.js";
import { consumers } from "./resources/consumers.js";
import { definitions } from "./resources/definitions.js";
import { exchanges } from "./resources/exchanges.js";
import { features } from "./resources/features.js";
import { get } from "./resources/get.js";
import { health, serveProbes } from "./resources/health.js";
import { messages } from "./resources/messages.js";
import { nodes } from "./resources/nodes.js";
import { overview } from "./resources/overview.js";
import { parameters } from "./resources/parameters.js";
import { permissions } from "./resources/permissions.js";
import { policies } from "./resources/policies.js";
import { policyPreview } from "./resources/policy-preview.js";
import { publish } from "./resources/publish.js";
import { queues } from "./resources/queues.js";
import { routing } from "./resources/routing.js";
import { schedules } from "./resources/schedules.js";
import { users } from "./resources/users.js";
import { vhosts } from "./resources/vhosts.js";
import { guardAgainstOtherSites } from "./security/browser.js";
import { identify, serveLogin } from "./security/login.js";
import { ClientHistory } from "./statistics/client-history.js";
import { QueueHistory } from "./statistics/queue-history.js";
import { TrafficHistory } from "./statistics/traffic-history.js";

const RESOURCES = [
  bindings,
  connections,
  consumers,
  definitions,
  exchanges,
  features,
  get,
  health,
  messages,
  nodes,
  overview,
  parameters,
  permissions,
  policies,
  policyPreview,
  publish,
  queues,
  routing,
  schedules,
  users,
  vhosts,
];

const CLOSE_GRACE_MS = 2000;

export interface ManagementOptions {
  broker: Broker;
  host: string;
  /** 0 picks a free one. */
  port: number;
  /** With it, the port speaks only HTTPS. */
  tls?: ServerOptions;
  /** With it, an OAuth 2 token can stand in for a password. */
  tokens?: TokenVerifier;
  logger: Logger;
  /** The server's other ports, for the overview and the listener checks. */
  listeners?: readonly Listener[];
  diskRoom?: Context["diskRoom"];
}

export interface Management {
  readonly port: number;
  /** For the connections to come. */
  replaceTls(tls: ServerOptions): void;
  /** Fails the readiness checks from now on, so that a load balancer sends no new clients. */
  drain(): void;
  /** Gives running requests a moment to finish. Leaves the broker open. */
  close(): Promise<void>;
}

const certificateIn = (tls: ServerOptions | undefined): X509Certificate | undefined =>
  tls?.cert ? new X509Certificate(String(tls.cert)) : undefined;

async function serveConsole(app: FastifyInstance): Promise<void> {
  await app.register(fastifyStatic, {
    root: consoleRoot,
    wildcard: false,
    cacheControl: false,
    // An asset's name holds a hash of its content.
    setHeaders: (reply, path) =>
      reply.header(
        "cache-control",
        path.startsWith(join(consoleRoot, "assets")) ? "max-age=31536000, immutable" : "no-cache",
      ),
  });
}

/** Serves the HTTP API, the metrics and the console on one port. */
export async function startManagement({
  broker,
  host,
  port,
  tls,
  tokens,
  logger,
  listeners = [],
  diskRoom,
}: ManagementOptions): Promise<Management> {
  const app = createApp(tls, logger);
  const admin = new Admin(broker);
  const context: Context = {
    broker,
    admin,
    access: new AccessControl(broker, tokens),
    history: {
      queues: new QueueHistory(admin, logger),
      traffic: new TrafficHistory(admin, logger),
      clients: new ClientHistory(admin, logger),
    },
    certificate: certificateIn(tls),
    listeners: [...listeners],
    diskRoom,
    isDraining: false,
  };
  app.addHook("onClose", async () => {
    for (const sampler of Object.values(context.history)) sampler.stop();
    context.access.close();
  });

  guardAgainstOtherSites(app);
  serveLogin(app, context);
  serveProbes(app, context);
  serveMetrics(app, context);
  const routes = new Routes(app, (request) => identify(context, request), logger);
  for (const resource of RESOURCES) resource(routes, context);

  try {
    await serveConsole(app);
    await app.listen({ host, port });
  } catch (error) {
    await app.close();
    throw error;
  }
  const boundPort = (app.server.address() as AddressInfo).port;
  context.listeners.push({ protocol: tls ? "https" : "http", host, port: boundPort });
  for (const sampler of Object.values(context.history)) sampler.start();

  return {
    port: boundPort,
    replaceTls(next) {
      (app.server as Server).setSecureContext(next);
      context.certificate = certificateIn(next);
    },
    drain() {
      context.isDraining = true;
    },
    async close() {
      const deadline = setTimeout(() => app.server.closeAllConnections(), CLOSE_GRACE_MS);
      await app.close();
      clearTimeout(deadline);
    },
  };
}
