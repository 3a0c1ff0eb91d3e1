import { execFile, spawn } from "node:child_process";
import dns from "node:dns";
import { once } from "node:events";
import { appendFile, copyFile, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Admin } from "@warrenmq/admin";
import { Schedules } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import {
  createCertificate,
  eventually,
  killWithParent,
  startCluster,
  startRedis,
  startSentinel,
} from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { atLeast, declareQueue, mqctl, peek, startServer } from "./fixtures.js";

const SCHEDULERS = "warren:{schedules}:ticks:repeat";

const ticksOf = (messages: Awaited<ReturnType<typeof peek>>) =>
  messages.map(({ properties }) => Date.parse(String(properties.headers?.["x-scheduled-at"])));

describe.concurrent("running schedules", { timeout: 60_000 }, () => {
  test.for([
    { name: "one node", start: startRedis },
    { name: "a Cluster", start: (options: object) => startCluster({ ...options, replicas: 1 }) },
    { name: "Sentinel", start: startSentinel },
  ])(
    "three servers publish one message per tick on $name, through a failover, until it is cleared",
    async ({ start }, { expect, onTestFinished }) => {
      const redis = await start({ password: "s3cret" });
      onTestFinished(() => redis.stop());
      const servers = [
        await startServer(redis.url),
        await startServer(redis.url),
        await startServer(redis.url),
      ] as const;
      onTestFinished(async () => void (await Promise.all(servers.map((server) => server.stop()))));
      const [{ broker }] = servers;
      const schedules = new Schedules(broker);
      await Promise.all([declareQueue(broker, "interval"), declareQueue(broker, "cron")]);
      const every = ["set_schedule", "beat", "", "interval", "hi", "--every", "200ms", "--headers", '{"a":1}'];
      expect(await mqctl(redis.url, ...every)).toMatchObject({ status: 0, stderr: "" });
      await mqctl(
        redis.url,
        "set_schedule",
        "second",
        "",
        "cron",
        "--cron",
        "* * * * * *",
        "--time-zone",
        "Asia/Tokyo",
      );

      const seconds = ticksOf(await atLeast(2, broker, "cron"));
      expect(new Set(seconds).size).toBe(seconds.length);
      expect(seconds.filter((tick) => tick % 1000 !== 0)).toEqual([]);
      expect((await schedules.list()).map(({ state }) => state)).toEqual(["running", "running"]);
      const beats = await atLeast(5, broker, "interval");
      expect(beats[0]).toMatchObject({ body: "hi", properties: { headers: { a: 1, "x-schedule": "beat" } } });
      expect(new Set(ticksOf(beats)).size).toBe(beats.length);
      expect(new Set(ticksOf(beats).map((tick) => tick % 200)).size).toBe(1);

      // The only node that a Cluster's URL names, and the one with the schedulers.
      if (redis.nodes.length > 1) {
        expect(await redis.primaryOf(SCHEDULERS)).toBe(redis.nodes[0]);
        await redis.nodes[0].kill();
      }
      await schedules.set({
        vhost: "/",
        name: "beat",
        exchange: "",
        routing_key: "interval",
        payload: "new",
        every_ms: 200,
      });
      // A tick that a server held at the failover comes back only when its lock ends.
      await eventually(async () => (await peek(broker, "interval")).at(-1)?.body === "new", { timeoutMs: 30_000 });

      await schedules.clear("/", "beat");
      const clearedAt = Date.now();
      await atLeast((await peek(broker, "cron")).length + 2, broker, "cron");
      const ticks = ticksOf(await peek(broker, "interval"));
      expect(Math.max(...ticks)).toBeLessThanOrEqual(clearedAt);
      expect(new Set(ticks).size).toBe(ticks.length);

      const schedulerCount = async () => (await redis.primaryOf(SCHEDULERS)).command("ZCARD", SCHEDULERS);
      await eventually(async () => (await schedulerCount()) === 1);
      await schedules.clear("/", "second");
      await eventually(async () => (await schedulerCount()) === 0);
    },
  );

  test("a tick is published once when its server dies between the publish and telling BullMQ", async ({
    expect,
    onTestFinished,
  }) => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const tool = await Broker.open(redis.url, { role: "tool" });
    onTestFinished(() => tool.close());
    await declareQueue(tool, "ticks");
    const set = await mqctl(redis.url, "set_schedule", "beat", "", "ticks", "--every", "300ms");
    expect(set.stderr).toContain("starts once a warren server runs");
    const dying = spawn(process.execPath, [`${import.meta.dirname}/dying-server.js`, redis.url], { stdio: "inherit" });
    killWithParent(dying);
    expect(await once(dying, "exit")).toEqual([null, "SIGKILL"]);
    const [interrupted] = ticksOf(await peek(tool, "ticks"));
    const active = (await redis.nodes[0].command("LRANGE", "warren:{schedules}:ticks:active", 0, -1)) as string[];
    const job = active.map(String).find((id) => id.endsWith(`:${interrupted}`));
    expect(job).toBeDefined();

    // As if the lock had run out.
    await redis.nodes[0].command("DEL", `warren:{schedules}:ticks:${job}:lock`);
    const server = await startServer(redis.url);
    onTestFinished(() => server.stop());
    await eventually(async () => (await redis.nodes[0].command("EXISTS", `warren:{schedules}:ticks:${job}`)) === 0);
    expect(ticksOf(await atLeast(3, tool, "ticks")).filter((tick) => tick === interrupted)).toHaveLength(1);
  });

  test("ticks go on after Redis is killed, and a server can stop while Redis is down", async ({
    expect,
    onTestFinished,
  }) => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const { broker, log, stop } = await startServer(redis.url);
    await declareQueue(broker, "ticks");
    await mqctl(redis.url, "set_schedule", "beat", "", "ticks", "--every", "100ms");
    await mqctl(redis.url, "set_schedule", "astray", "", "nowhere", "--every", "100ms");
    await atLeast(1, broker, "ticks");
    await eventually(() => expect(log.join()).toMatch(/not stored.*astray.*unroutable/));
    await redis.nodes[0].restart();
    await atLeast((await peek(broker, "ticks")).length + 3, broker, "ticks");
    await redis.nodes[0].kill();
    await stop();
  });

  test("ticks come on a TLS Cluster whose nodes each have a certificate for their own name", async ({
    expect,
    onTestFinished,
  }) => {
    const redis = await startCluster({ tls: true, config: { "cluster-preferred-endpoint-type": "hostname" } });
    onTestFinished(() => redis.stop());
    const directory = await mkdtemp(join(tmpdir(), "warren-certificates-"));
    onTestFinished(() => rm(directory, { recursive: true }));
    // Not every system has a second name for loopback.
    const [first, second] = ["localhost", "other.localhost"];
    const { lookup } = dns;
    const resolver = vi
      .spyOn(dns, "lookup")
      .mockImplementation((host, ...rest) => lookup(host === second ? first : host, ...rest));
    onTestFinished(() => resolver.mockRestore());
    const ca = join(directory, "ca.pem");
    await copyFile(new URL(redis.url).searchParams.get("ca"), ca);
    const settings = [];
    for (const name of [first, second, second]) {
      const { certFile, keyFile } = await createCertificate(await mkdtemp(join(directory, "node-")), `DNS:${name}`);
      await appendFile(ca, await readFile(certFile));
      settings.push(["cluster-announce-hostname", name, "tls-cert-file", certFile, "tls-key-file", keyFile]);
    }
    for (const [index, node] of redis.nodes.entries()) {
      await node.command("CONFIG", "SET", "tls-ca-cert-file", ca, ...settings[index]);
    }
    await eventually(async () => {
      const views = await Promise.all(redis.nodes.map((node) => node.command("CLUSTER", "SLOTS")));
      return views.flat().every(([, , [host]]) => host === first || host === second);
    });
    // Not the node that holds the schedulers.
    const url = `rediss://${second}:${redis.nodes[1].port}?ca=${ca}`;
    // Unlike a server, an idle worker starts no heartbeat thread, which would not know the second name.
    const { broker, stop } = await startServer(url, "worker");
    onTestFinished(stop);
    await declareQueue(broker, "ticks");
    await mqctl(url, "set_schedule", "beat", "", "ticks", "--every", "100ms");
    expect((await atLeast(2, broker, "ticks"))[0].properties.headers["x-schedule"]).toBe("beat");
  });

  test("a server with nothing defined does not load BullMQ", async ({ expect, onTestFinished }) => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const program = `
      const broker = await require("@warrenmq/core").Broker.open("${redis.url}", { role: "server" });
      await require("@warrenmq/bullmq").startBullMq({ broker, logger: console }).close();
      await broker.close();
      console.log(Object.keys(require.cache).join());`;
    const { stdout } = await promisify(execFile)(process.execPath, ["-e", `(async () => {${program}})()`]);
    expect(stdout).toContain("node_modules/ioredis");
    expect(stdout).not.toMatch(/node_modules\/(bullmq|cron-parser)/);
  });
});

describe("defining schedules", () => {
  let redis: Awaited<ReturnType<typeof startRedis>>;
  let broker: Broker;
  beforeAll(async () => {
    redis = await startRedis();
    broker = await Broker.open(redis.url, { role: "tool" });
  });
  afterAll(async () => {
    await broker.close();
    await redis.stop();
  });

  test.each([
    ["0 9 * * 1-5", "Europe/Berlin", "2027-01-02T12:00Z", "2027-01-04T08:00:00.000Z"],
    ["  0  9 * * *\n", undefined, "2027-01-02T12:00Z", "2027-01-03T09:00:00.000Z"],
    ["@monthly", "Asia/Kolkata", "2027-01-02T12:00Z", "2027-01-31T18:30:00.000Z"],
    // A time that the clocks skip comes an hour later, and one that they repeat comes once.
    ["30 2 * * *", "America/New_York", "2027-03-13T12:00Z", "2027-03-14T07:30:00.000Z"],
    ["30 1 * * *", "America/New_York", "2027-11-07T05:30:01Z", "2027-11-08T06:30:00.000Z"],
  ])("%j in %s after %s is next due at %s", async (cron, time_zone, now, next) => {
    const schedules = new Schedules(broker);
    await schedules.set({ vhost: "/", name: "next", exchange: "", routing_key: "q", cron, time_zone });
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.parse(now));
    const rows = await schedules.list().finally(() => clock.mockRestore());
    expect(rows.find(({ name }) => name === "next")?.next_at).toBe(Date.parse(next));
  });

  test("doctor names a schedule that is stuck or reaches no queue", async () => {
    await mqctl(redis.url, "set_schedule", "idle", "", "absent", "--every", "1s");
    expect((await mqctl(redis.url, "doctor")).stdout).toMatch(/warning +schedules +'idle' .* reaches no queue/);
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
    const { status, stdout } = await mqctl(redis.url, "doctor").finally(() => clock.mockRestore());
    expect(stdout).toMatch(/problem +schedules +'idle' in vhost '\/' is stuck/);
    expect(status).toBe(78);
  });

  test("setting an interval again does not move its ticks", async () => {
    const nextAt = async () => {
      await mqctl(redis.url, "set_schedule", "daily", "amq.topic", "k", "--every", "1d");
      return (await mqctl(redis.url, "list_schedules", "name", "every_ms", "next_at")).stdout.match(/^daily\t.*/m)?.[0];
    };
    const first = await nextAt();
    expect(first).toMatch(/^daily\t86400000\t20/);
    expect(await nextAt()).toBe(first);
  });

  test("a vhost's schedules go with it", async () => {
    const { vhosts } = new Admin(broker);
    await vhosts.put("brief", {});
    await mqctl(redis.url, "set_schedule", "-p", "brief", "s", "", "q", "--every", "1h");
    expect(await new Schedules(broker).list("brief")).toHaveLength(1);
    await vhosts.delete("brief");
    await vhosts.put("brief", {});
    expect(await new Schedules(broker).list("brief")).toEqual([]);
  });

  test.each([
    [["", "q"], "a cron pattern or an interval"],
    [["", "q", "--every", "1s", "--cron", "* * * * *"], "not both"],
    [["", "q", "--every", "60"], "a number and a unit"],
    [["", "q", "--every", "5ms"], "from 100 ms"],
    [["", "q", "--every", "1s", "--time-zone", "UTC"], "goes with a cron pattern"],
    [["", "q", "--cron", "* *"], "minute, hour, day, month and weekday"],
    [["", "q", "--cron", "61 * * * *"], "0-59"],
    [["", "q", "--cron", "0 0 30 2 *"], "day of month"],
    [["", "q", "--cron", "H * * * *"], "H is not supported"],
    [["", "q", "--cron", "@daily", "--time-zone", "Berlin"], "unknown time zone 'Berlin'"],
    [["missing", "q", "--every", "1s"], "no exchange 'missing'"],
    [["amq.rabbitmq.trace", "q", "--every", "1s"], "internal exchange"],
    [["", "q".repeat(256), "--every", "1s"], "the limit is 255"],
    [["", "q", "x".repeat(32_769), "--every", "1s"], "32768 bytes at most"],
    [["", "q", "--every", "1s", "--properties", '{"expiration":"soon"}'], "invalid expiration"],
    [["", "q", "--every", "1s", "-p", "missing"], "vhost missing not found"],
  ])("bad input %# is refused", async (args, reason) => {
    const { status, stderr } = await mqctl(redis.url, "set_schedule", "bad", ...args);
    expect(status).not.toBe(0);
    expect(stderr).toContain(reason);
    expect((await mqctl(redis.url, "clear_schedule", "bad")).stderr).toContain("no schedule 'bad'");
  });
});
