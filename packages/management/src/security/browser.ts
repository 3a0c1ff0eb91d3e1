import { isIP } from "node:net";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { HttpError } from "../http/errors.js";

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

const PROXY_HEADERS = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"];

/** Browsers say where a request comes from, and a page cannot alter that. Other clients say nothing. */
function isFromAnotherSite({ headers }: FastifyRequest): boolean {
  const site = headers["sec-fetch-site"];
  if (site !== undefined) return site !== "same-origin" && site !== "none";
  // Over plain HTTP to another machine, a browser sends only the origin.
  return headers.origin !== undefined && URL.parse(headers.origin)?.host !== headers.host;
}

/** Keeps other sites from using a password that the browser remembers, and injected markup from running. */
export function guardAgainstOtherSites(app: FastifyInstance): void {
  app.addHook("onRequest", async (request, reply) => {
    reply.headers(HEADERS);
    // A browser never adds a bearer token by itself, so the console works behind a proxy that rewrites Host.
    const mayUseRememberedPassword = !request.headers.authorization?.startsWith("Bearer");
    if (request.routeOptions.url?.startsWith("/api") && mayUseRememberedPassword && isFromAnotherSite(request)) {
      throw new HttpError(403, "cross_site_request", "Requests from other sites' pages are refused");
    }
  });
}

/**
 * The client's address, or "" where the socket's says nothing about it: behind a proxy on this machine, and for a
 * site that has pointed its own name at 127.0.0.1. Neither may pass for a local user.
 */
export function clientAddress(request: FastifyRequest): string {
  const name = request.hostname.toLowerCase();
  const isOwnName = name === "localhost" || name.endsWith(".localhost") || isIP(name.replace(/^\[|\]$/g, "")) !== 0;
  const isProxied = PROXY_HEADERS.some((header) => header in request.headers);
  return isOwnName && !isProxied ? (request.socket.remoteAddress ?? "") : "";
}
