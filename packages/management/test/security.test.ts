import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createCertificate, eventually, startWarren } from "@warrenmq/testkit";
import amqp from "amqplib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { httpClient } from "./client.js";

const PASSWORD = "s3cret:pässword";

let warren: Awaited<ReturnType<typeof startWarren>>;
let root: ReturnType<typeof httpClient>;
const as = (name: string) => httpClient(warren.httpUrl, `${name}:${PASSWORD}`);
const withToken = (token: string, url = warren.httpUrl, options = {}) =>
  httpClient(url, null, { headers: { authorization: `Bearer ${token}` }, ...options });
const grant = (user: string, configure: string, write: string, read: string) =>
  root.put(`/permissions/shop/${user}`, { configure, write, read });

beforeAll(async () => {
  warren = await startWarren();
  root = httpClient(warren.httpUrl);
  await root.put("/vhosts/shop");
  const tags = { nobody: "", clerk: "management", monitor: "monitoring", maker: "policymaker" };
  await Promise.all(
    Object.entries(tags).map(([name, tags]) => root.put(`/users/${name}`, { password: PASSWORD, tags })),
  );
  for (const path of ["shop/mine", "shop/theirs", "%2F/hidden"]) await root.put(`/queues/${path}`, {});
  await grant("maker", "", "", "");
});
afterAll(() => warren?.stop());

test("tags decide what a user may ask for", async () => {
  await grant("clerk", "", "", "");
  const policy = { pattern: "^none$", definition: { "max-length": 1 } };
  const cases = [
    ["GET", "/overview", undefined, ["clerk", "monitor", "maker"]],
    ["GET", "/nodes", undefined, ["monitor"]],
    ["GET", "/queues/shop", undefined, ["clerk", "maker"]],
    ["GET", "/queues/%2F/hidden", undefined, []],
    ["PUT", "/policies/shop/p", policy, ["maker"]],
    ["PUT", "/policies/%2F/p", policy, []],
    ["GET", "/schedules/shop", undefined, ["maker"]],
    // A policymaker too needs the right to publish what a schedule would.
    ["PUT", "/schedules/shop/s", { every_ms: 60_000, routing_key: "mine" }, []],
    ["GET", "/users", undefined, []],
    ["PUT", "/users/clerk", { tags: "administrator" }, []],
    ["PUT", "/permissions/shop/clerk", { configure: ".*", write: ".*", read: ".*" }, []],
    ["PUT", "/vhosts/new", {}, []],
    ["GET", "/definitions/shop", undefined, []],
    ["POST", "/definitions", {}, []],
    ["DELETE", "/connections/username/guest", undefined, []],
  ] as const;
  for (const [method, path, body, expected] of cases) {
    const allowed = [];
    for (const user of ["nobody", "clerk", "monitor", "maker"]) {
      if ((await as(user).call(method, path, body)).status !== 401) allowed.push(user);
    }
    expect(allowed, `${method} ${path}`).toEqual(expected);
    expect((await httpClient(warren.httpUrl, null).call(method, path, body)).status).toBe(401);
  }
});

test("listings hold only a user's own vhosts and connections", async () => {
  const connection = await amqp.connect(`${warren.amqpUrl}/shop`);
  await connection.createChannel();
  onTestFinished(() => connection.close());
  for (const listing of ["/queues", "/exchanges", "/bindings"]) {
    expect(new Set((await as("maker").get(listing)).map(({ vhost }) => vhost))).toEqual(new Set(["shop"]));
  }
  expect(await as("maker").get("/vhosts?columns=name")).toEqual([{ name: "shop" }]);
  expect((await as("maker").get("/overview?vhost=%2F")).object_totals.queues).toBe(0);
  expect([await as("maker").get("/connections"), await as("maker").get("/channels")]).toEqual([[], []]);
  const [{ name }] = await as("monitor").get("/connections");
  expect((await as("monitor").call("DELETE", `/connections/${encodeURIComponent(name)}`)).status).toBe(401);
});

const message = { routing_key: "mine", payload: "", payload_encoding: "string" };
const get = { count: 1, ackmode: "ack_requeue_true", encoding: "auto" };

test.each([
  ["PUT", "/queues/shop/new", {}, ["configure"]],
  ["DELETE", "/queues/shop/new", undefined, ["configure"]],
  ["PUT", "/queues/shop/dying", { arguments: { "x-dead-letter-exchange": "x" } }, ["configure", "write", "read"]],
  ["PUT", "/exchanges/shop/x", { type: "topic" }, ["configure"]],
  [
    "PUT",
    "/exchanges/shop/y",
    { type: "topic", arguments: { "alternate-exchange": "x" } },
    ["configure", "write", "read"],
  ],
  ["DELETE", "/exchanges/shop/y", undefined, ["configure"]],
  ["POST", "/bindings/shop/e/x/q/mine", {}, ["write", "read"]],
  ["DELETE", "/bindings/shop/e/x/q/mine/~", undefined, ["write", "read"]],
  ["POST", "/exchanges/shop/amq.default/publish", message, ["write"]],
  ["POST", "/queues/shop/mine/get", get, ["read"]],
  ["GET", "/queues/shop/mine/messages", undefined, ["read"]],
  ["GET", "/queues/shop/mine/delayed", undefined, ["read"]],
  ["DELETE", "/queues/shop/mine/messages/0-1", undefined, ["read"]],
  ["POST", "/queues/shop/mine/move", { destination: "theirs" }, ["write", "read"]],
  ["POST", "/queues/shop/mine/replay", {}, ["write", "read"]],
  ["DELETE", "/queues/shop/mine/contents", undefined, ["read"]],
  ["PUT", "/queues/shop/mine/paused", undefined, ["configure"]],
  ["DELETE", "/queues/shop/mine/paused", undefined, ["configure"]],
  ["GET", "/aliveness-test/shop", undefined, ["configure", "write", "read"]],
])("%s %s needs exactly its permissions", async (method, path, body, needed) => {
  const statusWith = async (rights: string[]) => {
    const [configure, write, read] = ["configure", "write", "read"].map((right) =>
      rights.includes(right) ? ".*" : "",
    );
    await grant("clerk", configure, write, read);
    return (await as("clerk").call(method, path, body)).status;
  };
  for (const missing of needed) {
    expect(await statusWith(["configure", "write", "read"].filter((right) => right !== missing)), missing).toBe(401);
  }
  expect([200, 201, 204, 404]).toContain(await statusWith(needed));
});

test("publishing honours topic permissions and user_id", async () => {
  await grant("clerk", ".*", ".*", ".*");
  await root.put("/topic-permissions/shop/clerk", { exchange: "amq.topic", write: "^eu\\.", read: "^eu\\." });
  const publish = (key: string, properties = {}) => as("clerk").publish("shop", key, "", properties, "amq.topic");
  await expect(publish("eu.paid", { user_id: "clerk" })).resolves.toEqual({ routed: false });
  await expect(publish("us.paid")).rejects.toThrow("401");
  await expect(publish("eu.paid", { headers: { BCC: ["us.paid"] } })).rejects.toThrow("401");
  await expect(publish("eu.paid", { user_id: "guest" })).rejects.toThrow("user_id");
  await expect(as("clerk").post("/bindings/shop/e/amq.topic/q/mine", { routing_key: "#" })).rejects.toThrow("401");
});

test("guest and anonymous metrics are for this machine only", async () => {
  const anonymous = httpClient(warren.httpUrl, null);
  const { token } = await anonymous.post("/login", { username: "guest", password: "guest" });
  expect((await anonymous.send("GET", "/metrics")).status).toBe(200);
  expect((await anonymous.send("GET", "/metrics/per-object")).status).toBe(401);
  for (const headers of [{ "x-forwarded-for": "192.0.2.1" }, { host: "rebound.example" }]) {
    expect((await root.call("GET", "/whoami", undefined, headers)).status).toBe(401);
    expect(
      (await anonymous.call("GET", "/whoami", undefined, { ...headers, authorization: `Bearer ${token}` })).status,
    ).toBe(401);
    expect((await anonymous.send("GET", "/metrics", undefined, headers)).status).toBe(401);
    expect((await as("monitor").send("GET", "/metrics", undefined, headers)).status).toBe(200);
  }
});

test("another site's page cannot use a remembered password", async () => {
  for (const headers of [{ origin: "http://other.example" }, { origin: "null" }, { "sec-fetch-site": "same-site" }]) {
    expect((await root.call("PUT", "/vhosts/forged", {}, headers)).status).toBe(403);
  }
  expect((await root.call("PUT", "/vhosts/forged", {}, { origin: new URL(warren.httpUrl).origin })).status).toBe(201);
  const page = await root.send("GET", "/", undefined, { "sec-fetch-site": "cross-site" });
  expect(page.status).toBe(200);
  expect(page.headers["content-security-policy"]).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
});

test("a console login works on every server, over TLS too, until the password changes", async () => {
  const directory = await mkdtemp(join(tmpdir(), "warren-tls-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const { certFile, keyFile } = await createCertificate(directory);
  const second = await startWarren({ redis: warren.redisUrl, args: ["--tls-cert", certFile, "--tls-key", keyFile] });
  onTestFinished(async () => void (await second.stop()));
  await root.put("/users/leaver", { password: PASSWORD, tags: "management" });
  const { token } = await root.post("/login", { username: "leaver", password: PASSWORD });
  const there = withToken(token, second.httpUrl, { ca: await readFile(certFile) });
  expect(second.httpUrl).toMatch(/^https:/);
  expect((await there.get("/whoami")).name).toBe("leaver");

  const [name, expiry, signature] = token.split(".");
  for (const altered of [
    `${btoa("guest").replaceAll("=", "")}.${expiry}.${signature}`,
    `${name}.${expiry}0.${signature}`,
    "",
  ]) {
    expect((await withToken(altered).call("GET", "/whoami")).body.error).toBe("not_authorized");
  }
  await root.put("/users/leaver", { password: "another" });
  expect((await there.call("GET", "/whoami")).status).toBe(401);
});

test("bad input is refused by its cause, and no password reaches a reply or the log", async () => {
  const refusals = [
    [await root.call("PUT", "/users/typo", `{"password": ${PASSWORD}}`), 400, "not valid JSON"],
    [await root.call("PUT", "/users/typo", { password: PASSWORD, tags: 5 }), 400, "tags"],
    [await root.call("PUT", "/queues/shop/q", { durable: "perhaps" }), 400, "durable"],
    [await root.call("PUT", "/queues/shop/q", `{"arguments":${'{"a":'.repeat(9000)}1${"}".repeat(9001)}`), 400, "nest"],
    [await root.call("PUT", "/queues/shop/q", "", { "content-length": 2 ** 21 }), 413, "1048576 bytes"],
    [await root.call("GET", "/queues/shop/%zz"), 400, "valid"],
    [
      await root.call("POST", "/exchanges/shop/amq.default/publish", {
        ...message,
        payload: "?",
        payload_encoding: "base64",
      }),
      400,
      "base64",
    ],
    [
      await httpClient(warren.httpUrl, `${PASSWORD}:guest`).call("GET", `/whoami?password=s3cret`),
      401,
      "Wrong username or password",
    ],
  ] as const;
  for (const [reply, status, cause] of refusals) {
    expect(reply).toMatchObject({ status, body: { reason: expect.stringContaining(cause) } });
  }
  await root.put("/users/audited", `\uFEFF{"password": "${PASSWORD}"}\r\n`);
  await eventually(() => warren.log.some(({ path, user }) => path === "/api/users/audited" && user === "guest"));
  expect(JSON.stringify([refusals, warren.log])).not.toContain("s3cret");
});

test("signing out ends that login, and no other", async () => {
  const logIn = async () => (await root.post("/login", { username: "monitor", password: PASSWORD })).token;
  const [first, second] = [withToken(await logIn()), withToken(await logIn())];
  expect((await first.call("DELETE", "/login")).status).toBe(204);
  expect((await first.call("GET", "/whoami")).body.error).toBe("not_authorized");
  expect((await second.get("/whoami")).name).toBe("monitor");
  expect((await withToken("forged.1.x").call("DELETE", "/login")).status).toBe(401);

  for (let count = 0; count < 100; count++) await withToken(await logIn()).delete("/login");
  expect((await first.call("GET", "/whoami")).status).toBe(401);
  expect((await withToken(await logIn()).get("/whoami")).name).toBe("monitor");
});

test.each([
  ["POST", "/exchanges/shop/amq.default/publish"],
  ["PUT", "/queues/shop/q"],
  ["PUT", "/exchanges/shop/x"],
  ["POST", "/bindings/shop/e/amq.topic/q/mine"],
  ["POST", "/queues/shop/mine/get"],
  ["POST", "/queues/shop/mine/move"],
  ["POST", "/definitions"],
])("%s %s refuses a user without the right before the body has come", async (method, path) => {
  const headers = { "content-length": 1000, connection: "close" };
  expect((await as("maker").call(method, path, "{", headers)).status).toBe(401);
});

test("what would be costly is refused by its size, depth or compiled size", async () => {
  const pattern = ".{0,1000}".repeat(450);
  const deep = `${'{"a":'.repeat(5000)}1${"}".repeat(5000)}`;
  const many = (count: number) => `[${"{},".repeat(count)}{}]`;
  for (const [method, path, body, cause] of [
    ["GET", `/queues?use_regex=true&name=${encodeURIComponent(pattern)}`, undefined, "too large"],
    ["PUT", "/policies/shop/p", { pattern, definition: { expires: 1 } }, "too large"],
    ["PUT", "/permissions/shop/clerk", { configure: "", write: pattern, read: "" }, "too large"],
    ["PUT", "/topic-permissions/shop/clerk", { exchange: "x", write: "", read: pattern }, "too large"],
    ["PUT", "/policies/shop/p", `{"pattern":"","definition":{"expires":${deep}}}`, "nests deeper than 100"],
    ["POST", "/exchanges/shop/amq.default/publish", `{"properties":{"headers":{"a":${many(3e6)}}}}`, "20000 values"],
    ["PUT", "/global-parameters/large", { value: "x".repeat(70_000) }, "65536 characters"],
    ["PUT", "/users/tagged", { password: "x", tags: [...Array(101).keys()].join() }, "100 tags"],
    ["POST", "/definitions", `{"policies":[${deep}]}`, "nested too deeply"],
    ["POST", "/definitions", `{"queues":${many(5e6)}}`, "10000000 values"],
    ["POST", "/definitions", `{"queues":[{"arguments":{"a":${many(50_000)}}}]}`, "queues[0]: an entry may have"],
  ] as const) {
    const reply = await root.call(method, path, body);
    expect(reply, `${method} ${path}`).toMatchObject({ status: 400, body: { reason: expect.stringContaining(cause) } });
  }
});

test("a large body goes in and comes out unchanged, whatever its text looks like", async () => {
  const payload = `a${"😀".repeat(200_000)}${'[{,\\"'.repeat(30_000)}`;
  await root.put("/queues/shop/large", {});
  await root.publish("shop", "large", payload);
  const [{ payload: taken }] = await root.post("/queues/shop/large/get", get);
  expect(taken === payload).toBe(true);
});
