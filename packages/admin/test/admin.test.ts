import { createHash } from "node:crypto";
import { AccessControl, Admin, checkConnectionLimits, parseDefinitionsFile, reportClients } from "@warrenmq/admin";
import { Broker } from "@warrenmq/core";
import { deployments, eventually } from "@warrenmq/testkit";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";

const LOCAL = "127.0.0.1";
const ALL = { configure: ".*", write: ".*", read: ".*" };
const SHARED = { durable: true, auto_delete: false, arguments: {} };

/** "test12" as RabbitMQ hashes it, with the salt 908DC60A. */
const RABBITMQ_HASH = "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR";

function saltedHash(algorithm: string, password: string) {
  const salt = Buffer.from("salt");
  return Buffer.concat([salt, createHash(algorithm).update(salt).update(password).digest()]).toString("base64");
}

describe.each(deployments)("on $name", ({ start }) => {
  let redis: Awaited<ReturnType<typeof start>>;
  let operator: Broker;
  let server: Broker;
  let admin: Admin;
  let access: AccessControl;
  beforeAll(async () => {
    redis = await start();
    operator = await Broker.open(redis.url, { role: "tool" });
    server = await Broker.open(redis.url);
    admin = new Admin(operator);
    access = new AccessControl(server);
  });
  afterAll(async () => {
    await Promise.all([operator.close(), server.close()]);
    await redis.stop();
  });

  async function member(name: string, grant = ALL) {
    await admin.vhosts.put(name);
    await admin.users.add(name, {});
    await admin.permissions.set({ user: name, vhost: name, ...grant });
    return access.open({ name, tags: [] }, name);
  }

  describe("users", () => {
    test("guest is seeded once, works from loopback only, and stays deleted", async () => {
      const seeded = await Promise.all([admin.users.seedDefault(), new Admin(server).users.seedDefault()]);
      expect(seeded.sort()).toEqual([false, true]);
      for (const address of [LOCAL, "::1", "::ffff:127.0.0.1"]) {
        expect(await access.login("guest", "guest", address)).toMatchObject({ tags: ["administrator"] });
      }
      expect(await access.login("guest", "guest", "192.0.2.1")).toBeUndefined();
      expect(await access.userFrom("guest", "")).toBeUndefined();
      await admin.users.delete("guest");
      expect(await admin.users.seedDefault()).toBe(false);
      expect(await admin.permissions.list()).toEqual([]);
    });

    test("a remembered password stops working once it is changed", async () => {
      await admin.users.add("ann", { password: "old" });
      expect((await admin.users.get("ann")).hashing_algorithm).toContain("scrypt");
      expect(await access.login("ann", "old", LOCAL)).toBeDefined();
      await admin.users.update("ann", { passwordHash: RABBITMQ_HASH });
      expect(await access.login("ann", "old", LOCAL)).toBeUndefined();
      expect(await access.login("ann", "test12", LOCAL)).toBeDefined();
      await admin.users.update("ann", { password: "" });
      expect(await access.login("ann", "", LOCAL)).toBeUndefined();
    });
  });

  describe("permissions", () => {
    test("are matched against the name that the broker will use", async () => {
      const grant = await member("names", { configure: "^(?!secret)", write: "^amq\\.default$", read: "" });
      const verdicts = [
        grant.allows("configure", "mine"),
        grant.allows("configure", "\nsecret"),
        grant.allows("write", ""),
        grant.allows("read", "mine"),
      ];
      expect(verdicts).toEqual([true, false, true, false]);
      expect(() => grant.check("read", "queue", "q")).toThrow(
        "read access to queue 'q' in vhost 'names' refused for user 'names'",
      );
      await expect(access.open({ name: "names", tags: [] }, "/")).rejects.toMatchObject({ code: "access_refused" });
      await expect(access.open({ name: "names", tags: [] }, "nowhere")).rejects.toMatchObject({ code: "not_found" });
    });

    test("topic permissions take the user's name literally", async () => {
      const grant = await member("a.b");
      await admin.permissions.setTopic({ user: "a.b", vhost: "a.b", exchange: "x", write: "^{username}$", read: "" });
      await server.vhost("a.b").exchanges.declare({ name: "x", type: "topic" });
      await eventually(() => grant.restrictsTopics);
      grant.checkTopic("write", "x", "a.b");
      grant.checkTopic("write", "other", "anything");
      expect(() => grant.checkTopic("write", "x", "aXb")).toThrow("write access to topic 'aXb' in exchange 'x'");
      const publish = (properties) => () =>
        grant.checkPublish({ exchange: "x", routingKey: "a.b", properties: encodeProperties(properties) });
      expect(publish({ userId: "a.b" })).not.toThrow();
      expect(publish({ userId: "root" })).toThrow("user_id property set to 'root'");
      expect(publish({ headers: tableFromPlain({ BCC: ["other"] }) })).toThrow("topic 'other'");
      expect(() => grant.checkTopic("read", "x\n", "a.b")).toThrow("refused");
    });

    test.each([
      ["narrowed", (name) => admin.permissions.set({ user: name, vhost: name, ...ALL, read: "^$" }), false],
      ["cleared", (name) => admin.permissions.clear(name, name), true],
      ["user deleted", (name) => admin.users.delete(name), true],
      ["vhost deleted", (name) => admin.vhosts.delete(name), true],
    ])("a change reaches another process unasked: %s", async (name, change, isRevoked) => {
      const grant = await member(name);
      const heard = new Promise((resolve) =>
        onTestFinished(access.onChange(() => grant.allows("read", "q") || resolve(0))),
      );
      await change(name);
      await heard;
      expect(grant.revoked !== undefined).toBe(isRevoked);
    });

    test("a new user or vhost of an old name inherits nothing", async () => {
      const old = await member("again");
      await admin.users.delete("again");
      const renewed = await member("again");
      expect([old.revoked, renewed.revoked]).toEqual(["user 'again' is deleted", undefined]);
      await operator.system.update((draft) => draft.set("schedules", "key", { vhost: "again" }));
      await admin.vhosts.delete("again");
      expect(operator.system.section("schedules").size).toBe(0);
      await admin.vhosts.put("again");
      await expect(access.open({ name: "again", tags: [] }, "again")).rejects.toMatchObject({ code: "access_refused" });
    });
  });

  test("connections are listed and limited across processes", async () => {
    await member("busy");
    const client_properties = { note: "x".repeat(1000) };
    for (const [broker, prefix] of [
      [operator, "a"],
      [server, "b"],
    ] as const) {
      const rows = Array.from({ length: 1500 }, (_, n) => ({
        name: prefix + n,
        vhost: "busy",
        user: "busy",
        client_properties,
      }));
      const stop = reportClients(broker, { connections: () => rows, channels: () => [], close() {} });
      onTestFinished(stop);
      await stop.ready;
    }
    const names = (await admin.clients.connections({ vhost: "busy" })).map((row) => row.name);
    expect([names.length, new Set(names).size]).toEqual([3000, 3000]);
    expect(await admin.clients.close({ user: "busy" }, "bye", 2)).toBe(2);

    await admin.vhosts.setLimits("busy", { "max-connections": 3000 });
    await checkConnectionLimits(operator, "busy", "busy");
    await admin.users.setLimits("busy", { "max-connections": 2999 });
    await expect(checkConnectionLimits(operator, "busy", "busy")).rejects.toThrow("user connection limit (2999)");
    await admin.vhosts.setLimits("busy", { "max-connections": 2999 });
    await expect(checkConnectionLimits(operator, "busy", "other")).rejects.toThrow("connection limit (2999)");
  });

  test("an exchange or a queue with very many bindings goes with all of them", async () => {
    await admin.vhosts.put("crowded");
    const [vhost, remote] = [operator.vhost("crowded"), server.vhost("crowded")];
    await vhost.exchanges.declare({ name: "events", type: "topic" });
    await vhost.exchanges.declare({ name: "brief", type: "topic", autoDelete: true });
    await Promise.all(["kept", "gone"].map((name) => vhost.queues.declare({ name })));
    await remote.refresh();
    const bindMany = (source, destination) =>
      Array.from({ length: 1501 }, (_, key) => vhost.bindings.add({ source, destination, routingKey: `k${key}` }));
    await Promise.all([...bindMany("events", "kept"), ...bindMany("brief", "gone")]);
    // The other copy is now more commits behind than one call reads.
    await remote.bindings.add({ source: "amq.topic", destination: "kept", routingKey: "stays" });
    expect(remote.definitions.bindings()).toHaveLength(3003);

    expect(await vhost.exchanges.delete("events")).toBe(true);
    expect(await vhost.queues.delete("gone")).toMatchObject({ ready: 0 });
    await remote.refresh();
    const { exchanges, queues } = remote.definitions;
    expect(remote.definitions.bindings().map(({ routingKey }) => routingKey)).toEqual(["stays"]);
    expect([exchanges.has("events"), exchanges.has("brief"), queues.has("gone")]).toEqual([false, false, false]);
  });

  test("a trace shows the bindings and alternates that a message would follow", async () => {
    const vhost = "trace";
    const bind = (source, destination, routing_key, destination_type = "queue") => ({
      source,
      destination,
      routing_key,
      destination_type,
    });
    await admin.vhosts.put(vhost);
    await admin.definitions.import(
      {
        exchanges: [{ name: "inner", type: "direct", arguments: { "alternate-exchange": "amq.fanout" } }],
        queues: [{ name: "q" }, { name: "lost" }],
        bindings: [
          bind("amq.topic", "q", "a.*"),
          bind("amq.topic", "q", "b.*"),
          bind("amq.topic", "inner", "#", "exchange"),
          bind("amq.fanout", "lost", ""),
        ],
      },
      vhost,
    );
    const { queues, bindings, alternates } = await admin.topology.trace(vhost, "amq.topic", "a.b");
    expect(queues).toEqual(["q", "lost"]);
    expect(bindings.map((row) => row.routing_key)).toEqual(["a.*", "#", ""]);
    expect(alternates).toEqual([{ source: "inner", destination: "amq.fanout" }]);
  });

  describe("definitions", () => {
    const exportOf = (vhost) => ({
      rabbit_version: "3.8.9",
      users: [
        {
          name: `${vhost}256`,
          password_hash: RABBITMQ_HASH,
          hashing_algorithm: "rabbit_password_hashing_sha256",
          tags: "a, b",
        },
        {
          name: `${vhost}512`,
          password_hash: saltedHash("sha512", "pä"),
          hashing_algorithm: "rabbit_password_hashing_sha512",
        },
        { name: `${vhost}md5`, password_hash: saltedHash("md5", "old") },
      ],
      vhosts: [{ name: vhost, limits: [], metadata: { description: "d", tags: [], default_queue_type: "undefined" } }],
      permissions: [{ user: `${vhost}256`, vhost, ...ALL }],
      topic_permissions: [{ user: `${vhost}256`, vhost, exchange: "x", write: "^a", read: "" }],
      parameters: [
        { vhost, component: "vhost-limits", name: "limits", value: { "max-queues": 9 } },
        { vhost, component: "operator_policy", name: "o", value: { pattern: "", definition: { expires: 1e9 } } },
        { vhost, component: "shovel", name: "s", value: {} },
      ],
      global_parameters: [{ name: "cluster_name", value: "rabbit@a" }],
      policies: [
        {
          vhost,
          name: "p",
          pattern: "",
          "apply-to": "all",
          priority: 0,
          definition: { "ha-mode": "all", "max-length": 5 },
        },
      ],
      queues: [
        { vhost, name: "发货", ...SHARED, type: "quorum" },
        { vhost, name: "log", ...SHARED, arguments: { "x-queue-type": "stream" } },
      ],
      exchanges: [
        { vhost, name: "x", type: "headers", ...SHARED, arguments: [] },
        { vhost, name: "amq.rabbitmq.log", type: "topic", ...SHARED },
      ],
      bindings: ["发货", "log", "exclusive"].map((destination) => ({
        vhost,
        source: "x",
        destination,
        destination_type: "queue",
        routing_key: "",
        arguments: { "x-match": "any", tier: 1 },
      })),
    });

    test("an export of RabbitMQ's imports, and what cannot be honoured is named", async () => {
      const { warnings } = await admin.definitions.import(exportOf("old"));
      expect(warnings).toEqual(
        [/shovel/, /ha-mode/, /'log'.*stream/, /no queue 'exclusive'/].map((text) => expect.stringMatching(text)),
      );
      expect(await access.login("old256", "test12", LOCAL)).toMatchObject({ tags: ["a", "b"] });
      expect(await access.login("old512", "pä", LOCAL)).toBeDefined();
      expect(await access.login("oldmd5", "old", LOCAL)).toBeDefined();
      expect(await admin.topology.queues("old")).toMatchObject([
        { name: "发货", type: "quorum", features: { "max-length": 5, expires: 1e9 } },
      ]);
      expect(await admin.globalParameters.clusterName()).toBe("rabbit@a");
      expect((await admin.topology.trace("old", "x", "", { headers: { tier: 1 } })).queues).toEqual(["发货"]);
      expect(await admin.vhosts.limits("old")).toEqual({ "max-queues": 9 });
    });

    test("a user with no usable password is imported with a warning, and keeps any that they had", async () => {
      await admin.users.put("kept", { password: "mine" });
      const users = [
        { name: "certified", tags: ["a"] },
        { name: "templated", password_hash: "<HASH>" },
        { name: "bcrypt", password_hash: RABBITMQ_HASH, hashing_algorithm: "bcrypt" },
        { name: "kept", password_hash: "changeme", tags: ["b"] },
      ];
      const { warnings } = await admin.definitions.import({ users });
      expect(warnings).toEqual(users.map(({ name }) => expect.stringContaining(`'${name}': no password is set`)));
      for (const { name } of users.slice(0, 3)) expect((await admin.users.get(name)).password_hash).toBe("");
      expect(await access.login("kept", "mine", LOCAL)).toMatchObject({ tags: ["b"] });
    });

    test("Warren's own export restores a deleted vhost, without its exclusive queues", async () => {
      await admin.definitions.import(exportOf("round"));
      const { queues, bindings } = server.vhost("round");
      await queues.declare({ name: "mine", exclusive: true }, "connection");
      await bindings.add({ source: "x", destination: "mine" });
      const before = await admin.definitions.export();
      await admin.vhosts.delete("round");
      expect((await admin.definitions.import(JSON.parse(JSON.stringify(before)))).warnings).toEqual([]);
      expect(await admin.definitions.export()).toEqual(before);
      expect((await admin.topology.queues("round")).map((queue) => queue.name)).toEqual(["发货"]);
    });

    test.each([
      [
        { queues: [{ vhost: "bad", name: "q", durable: "yes" }] },
        "queues[0] 'q': 'durable' must be a boolean, got a string",
      ],
      [
        { queues: [{ vhost: "bad", name: "q", arguments: { "x-expires": 0 } }] },
        "queues[0] 'q': invalid arg 'x-expires'",
      ],
      [{ queues: [{ vhost: "bad", name: "q", arguments: { id: 2 ** 60 } }] }, "'id' is too large"],
      [
        {
          queues: [
            { vhost: "bad", name: "q" },
            { vhost: "bad", name: "q", durable: false },
          ],
        },
        "queues[1] 'q': inequivalent",
      ],
      [
        { queues: Array.from({ length: 10 }, (_, n) => ({ vhost: "bad", name: `q${n}` })) },
        "queues[9] 'q9': the queue limit",
      ],
      [{ queues: [{ vhost: "elsewhere", name: "q" }] }, "vhost 'elsewhere' neither exists"],
      [{ queues: [{ name: "q" }] }, "'vhost' is missing"],
      [{ queues: {} }, "'queues' must be a list"],
      [{ exchanges: [{ vhost: "bad", name: "x", type: "topc" }] }, "unknown exchange type 'topc'"],
      [{ permissions: [{ user: "nobody", vhost: "bad", ...ALL }] }, "permissions[0]: user 'nobody'"],
      [{ users: [{ name: "u", password_hash: 5 }] }, "users[0] 'u': 'password_hash' must be a string"],
      [{ global_parameters: [{ name: "cluster_name", value: 1 }] }, "the cluster name must be a string"],
      [{ rabbit_version: null }, "bindings[2]: queue 'exclusive' neither exists"],
    ])("a bad file changes nothing (%#)", async (damage, text) => {
      const before = await admin.definitions.export();
      await expect(admin.definitions.import({ ...exportOf("bad"), ...damage })).rejects.toThrow(text);
      expect(await admin.definitions.export()).toEqual(before);
    });

    test("an import into one vhost reaches nothing outside it", async () => {
      await admin.vhosts.put("only");
      await admin.definitions.import(exportOf("outside"), "only");
      expect(await admin.topology.queues("only")).toHaveLength(1);
      expect(JSON.stringify(await admin.definitions.export())).not.toContain("outside");
    });
  });
});

describe("a definitions file", () => {
  const text = '{\r\n "queues": [{"name": "发货"}]\r\n}';
  test.each([
    ["with a byte order mark", Buffer.from(`\ufeff${text}`)],
    ["as UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["as big-endian UTF-16", Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    ["with a comment and a trailing comma", Buffer.from('// mine\n{"queues": [{"name": "发货"},]}')],
  ])("reads the same %s", (_, bytes) => {
    expect(parseDefinitionsFile(bytes)).toEqual(JSON.parse(text));
  });

  test.each([
    [Buffer.from('{\n "password": hunter2}'), /^[^2]*line 2, column 14: invalid symbol$/],
    [Buffer.from('{\n"é": 1}', "latin1"), /line 2, column 2: this is not UTF-8/],
    [Buffer.from(""), /line 1, column 1/],
    [Buffer.from("[".repeat(200_000)), /nested too deeply/],
  ])("that is broken is refused with the place (%#)", (bytes, message) => {
    expect(() => parseDefinitionsFile(bytes)).toThrow(message);
  });
});
