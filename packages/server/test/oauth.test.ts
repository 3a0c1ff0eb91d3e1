import { once } from "node:events";
import { createServer } from "node:http";
import { eventually, startWarren, type Warren } from "@warrenmq/testkit";
import { credentials } from "amqplib";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { JwtVerifier } from "../src/oauth.js";
import { readOAuth } from "../src/settings/oauth-flags.js";
import { open } from "./support.js";

const EVERYTHING = "warren.configure:*/* warren.write:*/* warren.read:*/*";
const keys = {};
const published = [];
let isDown = false;
let issuer: string;
let warren: Warren;

const keyServer = createServer(({ url }, reply) => {
  const pages = { "/.well-known/openid-configuration": { jwks_uri: `${issuer}/keys` }, "/keys": { keys: published } };
  reply.writeHead(isDown ? 503 : 200).end(JSON.stringify(pages[url]));
});

async function addKey(kid, alg, isPublished = true) {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  keys[kid] = { alg, privateKey };
  if (isPublished) published.push({ ...(await exportJWK(publicKey)), kid });
}

const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;
const claimsWith = (changes) => ({
  iss: issuer,
  aud: "warren",
  sub: "app",
  exp: inSeconds(600),
  scope: EVERYTHING,
  ...changes,
});
const sign = (changes = {}, kid = "main", { alg, privateKey } = keys[kid]) =>
  new SignJWT(claimsWith(changes)).setProtectedHeader({ alg, kid }).sign(privateKey);

async function login(token) {
  const client = await open(warren.amqpUrl, { credentials: credentials.plain("", await token) });
  const failure = once(client.channel, "error").then(([error]) => error.message);
  const renew = async (next) => client.connection.updateSecret(Buffer.from(await next), "renewal");
  return { ...client, failure, renew };
}

const quiet = { warn() {}, error() {} };
const verifier = (flags = {}) =>
  new JwtVerifier(readOAuth({ oauthIssuer: issuer, oauthAudience: "warren", ...flags }), quiet);

beforeAll(async () => {
  await once(keyServer.listen(0, "127.0.0.1"), "listening");
  issuer = `http://127.0.0.1:${keyServer.address().port}`;
  await Promise.all([addKey("main", "ES256"), addKey("edwards", "Ed25519"), addKey("stranger", "ES256", false)]);
  const aliases = '{"auditor": "warren.read:%2F/audit warren.configure:%2F/audit"}';
  warren = await startWarren({
    args: ["--oauth-issuer", issuer, "--oauth-audience", "warren", "--oauth-algorithms", "ES256, RS256"],
    env: { WARREN_OAUTH_SCOPE_CLAIMS: "realm_access.roles", WARREN_OAUTH_SCOPE_ALIASES: aliases },
  });
});

afterAll(async () => {
  await warren?.stop();
  keyServer.close();
});

test("a token stands in for a password, and passwords still work", async () => {
  await (await login(sign())).put("shared", "hello");
  expect(await (await open(warren.amqpUrl)).take("shared")).toBe("hello");
});

test.each([
  ["another audience", () => sign({ aud: "other" })],
  ["another issuer", () => sign({ iss: "https://other.test" })],
  ["an expiry in the past", () => sign({ exp: inSeconds(-1) })],
  ["no expiry", () => sign({ exp: undefined })],
  ["a start in the future", () => sign({ nbf: inSeconds(60) })],
  ["no user", () => sign({ sub: undefined })],
  ["an algorithm that is not allowed", () => sign({}, "edwards")],
  ["no signature", async () => new UnsecuredJWT(claimsWith({})).encode()],
  [
    "the public key as a shared secret",
    () => sign({}, "main", { alg: "HS256", privateKey: Buffer.from(JSON.stringify(published[0])) }),
  ],
  ["an unknown key", () => sign({}, "stranger")],
  ["another key's signature", () => sign({}, "main", keys.stranger)],
])("a token with %s is refused, and stays out of the log", async (_, make) => {
  const token = await make();
  const before = warren.log.length;
  await expect(login(token)).rejects.toThrow("ACCESS_REFUSED");
  await eventually(() => warren.log.slice(before).some(({ msg }) => msg === "Refused an OAuth 2 token"));
  expect(JSON.stringify(warren.log)).not.toContain(token.split(".")[1]);
});

test("scopes decide the vhost, the names and a topic's keys, whatever a stored user of that name may do", async () => {
  await expect(login(sign({ sub: "guest", scope: "warren.read:other/* read:*/* other.read:*/*" }))).rejects.toThrow();
  const scope = ["warren.configure:%2F/{sub}.*", "warren.write:*/amq.topic/{sub}.*"];
  const attempt = async (act) => {
    const { channel, failure } = await login(sign({ sub: "guest", scope }));
    return act(channel).then(
      () => "allowed",
      () => failure,
    );
  };
  const publish = (exchange, key) => (channel) => {
    channel.publish(exchange, key, Buffer.from("x"));
    return channel.waitForConfirms();
  };
  expect(await attempt((channel) => channel.assertQueue("guest.own"))).toBe("allowed");
  expect(await attempt((channel) => channel.assertQueue("guest-own"))).toContain("configure access to queue");
  expect(await attempt((channel) => channel.get("guest.own"))).toContain("read access to queue");
  expect(await attempt(publish("amq.topic", "guest.news"))).toBe("allowed");
  expect(await attempt(publish("amq.topic", "other.news"))).toContain("write access to topic");
  expect(await attempt(publish("amq.direct", "guest.news"))).toContain("write access to exchange");
});

test("a role in another claim stands for its scopes", async () => {
  const { channel } = await login(sign({ scope: undefined, realm_access: { roles: ["constructor", "auditor"] } }));
  await channel.assertQueue("audit");
  await expect(channel.assertQueue("other")).rejects.toThrow("ACCESS_REFUSED");
});

test("expiry stops a running consumer unless the token was renewed, and a late renewal revives the connection", async () => {
  const token = await sign({ exp: inSeconds(3) });
  const [punctual, late] = await Promise.all([login(token), login(token)]);
  await late.channel.assertQueue("expiring");
  const received = Promise.withResolvers();
  await late.channel.consume("expiring", () => {});
  await punctual.channel.consume("expiring", received.resolve);
  await punctual.renew(sign());

  expect(await late.failure).toContain("the token has expired");
  await late.renew(sign());
  (await late.connection.createChannel()).sendToQueue("expiring", Buffer.from("after"));
  expect(String((await received.promise).content)).toBe("after");
});

test("a renewal can narrow the rights, but not change the user or be invalid", async () => {
  const narrowed = await login(sign());
  await narrowed.channel.assertQueue("narrowed");
  await narrowed.channel.consume("narrowed", () => {});
  await narrowed.renew(sign({ scope: "warren.write:*/*" }));
  expect(await narrowed.failure).toContain("read access to queue 'narrowed'");

  for (const next of [sign({ sub: "other" }), sign({ aud: "other" }), "a password"]) {
    const client = await login(sign());
    client.renew(next).catch(() => {});
    expect((await client.closed).message).toContain("NOT_ALLOWED - New secret was refused");
  }
});

test("the HTTP API takes a token as a bearer or a password, and goes by its tags and scopes", async () => {
  const call = (authorization, path, method = "GET") =>
    fetch(`${warren.httpUrl}/api/${path}`, {
      method,
      headers: { authorization },
      body: method === "PUT" ? "{}" : null,
    });
  const status = async (claims, path, method?) => (await call(`Bearer ${await sign(claims)}`, path, method)).status;
  const manager = { sub: "guest", scope: "warren.tag:management warren.configure:%2F/own" };
  const whoami = await call(`Basic ${btoa(`:${await sign(manager)}`)}`, "whoami");
  expect(await whoami.json()).toMatchObject({ name: "guest", tags: ["management"] });
  expect(await status(manager, "queues/%2F/own", "PUT")).toBe(201);
  expect(await status(manager, "queues/%2F/other", "PUT")).toBe(401);
  expect(await status(manager, "users")).toBe(401);
  expect(await status({ scope: EVERYTHING }, "whoami")).toBe(401);
  expect(await status({ ...manager, exp: inSeconds(-1) }, "whoami")).toBe(401);

  // The stored user of the same name gains nothing from it.
  expect(await status({ sub: "guest", scope: "warren.tag:administrator" }, "vhosts/made", "PUT")).toBe(201);
  expect(await (await call(`Basic ${btoa("guest:guest")}`, "vhosts/made/permissions")).json()).toEqual([]);
});

test("a new signing key is picked up, and a key server that is down is no reason to call a token wrong", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const tokens = verifier();
  isDown = true;
  await expect(tokens.verify(await sign())).rejects.toMatchObject({ code: "unavailable" });
  isDown = false;
  expect(await tokens.verify(await sign())).toMatchObject({ name: "app" });

  await addKey("next", "RS256");
  vi.setSystemTime(Date.now() + 6000);
  expect(await tokens.verify(await sign({}, "next"))).toMatchObject({ name: "app" });
});

test("the keys' address, the prefix and the claims can be chosen", async () => {
  const tokens = verifier({
    oauthIssuer: "urn:shop",
    oauthJwksUrl: `${issuer}/keys`,
    oauthScopePrefix: "none",
    oauthScopeClaims: ["https://shop.test/rights"],
    oauthUsernameClaims: ["nickname", "email"],
  });
  const claims = {
    iss: "urn:shop",
    scope: "tag:monitoring",
    email: "a@shop.test",
    "https://shop.test/rights": ["read:*/a"],
  };
  expect(await tokens.verify(await sign(claims))).toMatchObject({
    name: "a@shop.test",
    tags: ["monitoring"],
    token: { scopes: ["tag:monitoring", "read:*/a"] },
  });
});
