import { createServer } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import type { Logger } from "@warrenmq/base";
import { type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from "fastify";
import { HttpError, notFound, refusalFor } from "./errors.js";

const METHODS = ["GET", "PUT", "POST", "DELETE"] as const;
const MAX_BODY_BYTES = 1024 * 1024;
/** A name has at most 255 bytes, and a binding's key is escaped twice. */
const MAX_SEGMENT_LENGTH = 2048;

/** The query and headers stay out of the log, since they can hold credentials. */
export const describeRequest = ({ method, url, socket }: FastifyRequest): object => ({
  method,
  path: url.split("?")[0],
  peer: socket.remoteAddress,
});

/** A server that hands every body over as bytes, and answers every failure in RabbitMQ's form. */
export function createApp(tls: ServerOptions | undefined, logger: Logger): FastifyInstance {
  const refuse = (error: unknown, request: FastifyRequest, reply: FastifyReply): void => {
    const refusal =
      refusalFor(error, request.method) ??
      new HttpError(500, "internal_error", "The server failed; its log has the cause");
    if (refusal.status === 500) logger.error({ ...describeRequest(request), err: error }, "An HTTP request failed");
    const { authorization } = request.headers;
    if (refusal.status === 401 && (authorization || request.method === "POST")) {
      logger.warn({ ...describeRequest(request), reason: refusal.message }, "Refused an HTTP request");
    }
    if (refusal.status === 401 && !authorization?.startsWith("Bearer")) {
      reply.header("www-authenticate", 'Basic realm="Warren", charset="UTF-8"');
    }
    if (refusal.status === 413) refusal.message = `The body is larger than ${request.routeOptions.bodyLimit} bytes`;
    reply.code(refusal.status).send({ error: refusal.error, reason: refusal.message, detail: refusal.detail });
  };

  const app = fastify({
    // Node's own server keeps its timeouts for slow requests, which fastify's would switch off.
    serverFactory: (handler) => (tls ? createTlsServer(tls, handler) : createServer(handler)),
    bodyLimit: MAX_BODY_BYTES,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_SEGMENT_LENGTH },
    frameworkErrors: refuse,
  });
  // `curl -d` calls its JSON a form, and RabbitMQ takes it.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.setErrorHandler(refuse);
  app.setNotFoundHandler((request, reply) => {
    const allowed = METHODS.filter((method) => app.findRoute({ method, url: request.url })).join(", ");
    if (!allowed) return refuse(notFound(), request, reply);
    refuse(
      new HttpError(405, "method_not_allowed", `This address takes ${allowed}`),
      request,
      reply.header("allow", allowed),
    );
  });
  return app;
}
