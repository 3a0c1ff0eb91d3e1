import type { Identity, UserRow } from "@warrenmq/admin";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Context } from "../context.js";
import { within } from "../http/deadline.js";
import { notLoggedIn } from "../http/errors.js";
import { check } from "../http/input.js";
import { parseJson } from "../http/json-body.js";
import { clientAddress } from "./browser.js";
import { Caller } from "./caller.js";
import { isSignedOut, issueToken, isValidToken, signOut, userNameIn } from "./tokens.js";

const LOGIN_TIMEOUT_MS = 5000;
const MAX_LOGIN_BYTES = 16 * 1024;

const LoginBody = z.object({ username: z.string(), password: z.string() });

async function byPassword(
  { access }: Context,
  request: FastifyRequest,
  name: string,
  password: string,
): Promise<UserRow> {
  const user = await within(
    LOGIN_TIMEOUT_MS,
    access.login(name, password, clientAddress(request), request.socket.remoteAddress),
  );
  if (user) return user;
  throw notLoggedIn(`Wrong username or password${name === "guest" ? " (guest can log in only from localhost)" : ""}`);
}

async function byToken({ access, admin, broker }: Context, request: FastifyRequest, token: string): Promise<UserRow> {
  const user = await within(LOGIN_TIMEOUT_MS, access.userFrom(userNameIn(token), clientAddress(request)));
  if (user && isValidToken(await admin.sharedSecret(), user, token) && !isSignedOut(broker.system, token)) return user;
  throw notLoggedIn("The login has ended; sign in again");
}

async function byOAuth({ access }: Context, token: string): Promise<Identity> {
  const identity = await within(LOGIN_TIMEOUT_MS, access.loginWithToken(token));
  if (identity) return identity;
  throw notLoggedIn("The token is refused; the server's log has the reason");
}

export async function identify(context: Context, request: FastifyRequest): Promise<Caller> {
  const [scheme = "", credentials = ""] = (request.headers.authorization ?? "").split(/ +/);
  switch (scheme.toLowerCase()) {
    case "bearer":
      if (context.access.isToken(credentials)) return new Caller(await byOAuth(context, credentials), context);
      return new Caller(await byToken(context, request, credentials), context);
    case "basic": {
      const [name = "", ...password] = Buffer.from(credentials, "base64").toString().split(":");
      const secret = password.join(":");
      if (context.access.isToken(secret)) return new Caller(await byOAuth(context, secret), context);
      return new Caller(await byPassword(context, request, name, secret), context);
    }
    default:
      throw notLoggedIn("Give a username and password, with HTTP basic authentication");
  }
}

/** Swaps a password for a token, so that the console need not keep the password. */
export function serveLogin(app: FastifyInstance, context: Context): void {
  app.post<{ Body?: Buffer }>("/api/login", { bodyLimit: MAX_LOGIN_BYTES }, async (request) => {
    const { username, password } = check(LoginBody, await parseJson(request.body ?? Buffer.alloc(0)));
    const user = await byPassword(context, request, username, password);
    new Caller(user, context).require("management");
    return { token: issueToken(await context.admin.sharedSecret(), user) };
  });

  app.delete("/api/login", { bodyLimit: MAX_LOGIN_BYTES }, async (request, reply) => {
    const token = request.headers.authorization?.split(/ +/)[1] ?? "";
    await byToken(context, request, token);
    await signOut(context.broker.system, token);
    return reply.code(204).send();
  });
}
