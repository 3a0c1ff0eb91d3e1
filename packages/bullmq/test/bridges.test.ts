import { spawn } from "node:child_process";
import { once } from "node:events";
import { Admin } from "@warrenmq/admin";
import { Bridges } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import { type Deployment, eventually, killWithParent, startCluster, startProxy, startRedis } from "@warrenmq/testkit";
import { encodeProperties, type Properties } from "@warrenmq/wire";
import { Queue, type QueueOptions, Worker } from "bullmq";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { atLeast, declareQueue, mqctl, peek, startServer } from "./fixtures.js";

const PASSWORD = "p4ssw0rd";
const numbers = (count: number) => Array.from({ length: count }, (_, n) => n);

let own: Deployment;
let other: Deployment;
let server: Awaited<ReturnType<typeof startServer>>;
let broker: Broker;
const opened: { close(): Promise<void> }[] = [];

beforeAll(async () => {
  [own, other] = await Promise.all([startRedis(), startRedis({ password: PASSWORD, config: { appendonly: "no" } })]);
  server = await startServer(own.url);
  broker = server.broker;
});
afterAll(async () => {
  await Promise.all(opened.map((each) => each.close()));
  await server.stop();
  await Promise.all([own.stop(), other.stop()]);
});

function bullQueue(name: string, url: string, options: Partial<QueueOptions> = {}) {
  const queue = new Queue(name, { connection: { url }, ...options }).on("error", () => undefined);
  opened.push(queue);
  return queue;
}

function send(queue: string, body: string | Buffer, properties: Properties = {}, through = broker) {
  const message = {
    exchange: "",
    routingKey: queue,
    properties: encodeProperties(properties),
    body: Buffer.from(body),
  };
  return through.vhost().publisher().send(message);
}

async function setBridge(name: string, ...args: string[]) {
  expect(await mqctl(own.url, "set_bridge", name, ...args)).toMatchObject({ status: 0, stderr: "" });
}

const rowOf = async (name: string) => (await new Bridges(broker).list()).find((row) => row.name === name);
const countOf = async (queue: string) => (await new Admin(broker).topology.queue("/", queue)).messages;
const waitingIn = (queue: Queue) => queue.getJobs("waiting", 0, -1, true);
const soon = <T>(check: () => T | Promise<T>) => eventually(check, { intervalMs: 100, timeoutMs: 25_000 });

describe.concurrent("running bridges", { timeout: 60_000 }, () => {
  test("messages reach a BullMQ worker on another Redis in order, and no password shows", async ({ expect }) => {
    await declareQueue(broker, "mail");
    await Promise.all(numbers(500).map((n) => send("mail", JSON.stringify({ n }), { type: "welcome" })));
    const seen: unknown[] = [];
    const worker = new Worker("mail", async (job) => void seen.push([job.name, job.data, job.opts.attempts]), {
      connection: { url: other.url },
      prefix: "app",
    });
    const to = ["--to-bullmq", "mail", "--redis", other.url, "--prefix", "app", "--job-options", '{"attempts":3}'];
    await setBridge("mail", "--from-queue", "mail", ...to);
    await soon(() => seen.length >= 500).finally(() => worker.close());
    expect(seen).toEqual(numbers(500).map((n) => ["welcome", { n }, 3]));
    await soon(async () => (await countOf("mail")) === 0);
    expect(await rowOf("mail")).toMatchObject({ state: "running", moved: 500 });
    const { stdout } = await mqctl(own.url, "list_bridges", "name", "redis");
    expect(stdout).toContain(`mail\tredis://127.0.0.1:${other.nodes[0].port}\n`);
    expect(JSON.stringify([await rowOf("mail"), server.log])).not.toContain(PASSWORD);
  });

  test("JSON and text become job data, and other bodies dead letters", async ({ expect }) => {
    await declareQueue(broker, "mixed");
    await send("mixed", "\uFEFF[1]", { contentType: "application/vnd.api+json; charset=utf-8" });
    await send("mixed", "plain");
    await send("mixed", "42", { contentType: "text/plain" });
    await send("mixed", "{oops", { contentType: "application/json" });
    await send("mixed", Buffer.from([0xff, 0xfe]));
    await send("mixed", JSON.stringify("x".repeat(100_000)));
    await setBridge("mixed", "--from-queue", "mixed", "--to-bullmq", "mixed");
    await soon(async () => (await countOf("mixed")) === 0);
    const jobs = await waitingIn(bullQueue("mixed", own.url));
    expect(jobs.map(({ data }) => data)).toEqual([[1], "plain", "42", "x".repeat(100_000)]);
    expect(jobs[0]?.name).toBe("mixed");
    const dead = await atLeast(2, broker, "mixed.dead");
    expect(dead.map(({ properties }) => JSON.stringify(properties.headers))).toEqual([
      expect.stringContaining("not the JSON"),
      expect.stringContaining("not UTF-8"),
    ]);
  });

  test("JSON crosses byte for byte, there and back", async ({ expect }) => {
    const bodies = ['{"id": 9007199254740993}', "[1.10, 1e400, -0]", '{"b":1,"2":2,"b":"\\u00e9"}'];
    await Promise.all([declareQueue(broker, "exact"), declareQueue(broker, "exact-back")]);
    for (const body of bodies) await send("exact", body);
    await setBridge("exact", "--from-queue", "exact", "--to-bullmq", "exact");
    await setBridge("exact-back", "--from-bullmq", "exact", "--to-queue", "exact-back");
    expect((await atLeast(3, broker, "exact-back")).map(({ body }) => body)).toEqual(bodies);
    await soon(async () => (await bullQueue("exact", own.url).getJobCountByTypes("active", "completed")) === 0);
  });

  test("completed jobs do not pile up, and other workers' are left alone", async ({ expect }) => {
    await declareQueue(broker, "pile");
    const jobs = bullQueue("pile", other.url);
    const history = numbers(1000).flatMap((n) => [n, `old-${n}`]);
    await other.nodes[0].command("ZADD", "bull:pile:completed", ...history);
    const [plain, kept] = await jobs.addBulk([
      { name: "job", data: 1 },
      { name: "job", data: 2, opts: { removeOnComplete: false } },
    ]);
    await setBridge("pile", "--from-bullmq", "pile", "--to-queue", "pile", "--redis", other.url);
    await soon(async () => (await kept.isCompleted()) && !(await jobs.getJob(plain.id)));
    expect(await jobs.getCompletedCount()).toBe(1001);
  });

  test.for([
    ["v4", "job::::*/5 * * * *"],
    ["v5", "0f6d2a5c1e7b4c39a8d07e5b6f3c9a12"],
  ])("a repeatable job of BullMQ %s stays where it is, and the other jobs move", async ([name, key], { expect }) => {
    await declareQueue(broker, name);
    const jobs = bullQueue(name, other.url);
    const [repeatable] = await jobs.addBulk(numbers(50).map((n) => ({ name, data: n })));
    // As those versions store it.
    await other.nodes[0].command("HSET", `bull:${name}:${repeatable.id}`, "rjk", key);
    await other.nodes[0].command("ZADD", `bull:${name}:repeat`, Date.now(), key);
    await setBridge(name, "--from-bullmq", name, "--to-queue", name, "--redis", other.url);
    await soon(() => repeatable.isDelayed());
    expect((await atLeast(49, broker, name)).map(({ body }) => Number(body))).toEqual(numbers(50).slice(1));
    expect(server.log.join()).toContain(`the repeatable job '${name}' is left to BullMQ's own workers`);
  });

  test("a job scheduler's jobs cross, each with its data", async ({ expect }) => {
    await declareQueue(broker, "repeated");
    await bullQueue("repeated", other.url).upsertJobScheduler("often", { every: 200 }, { data: { a: 1 } });
    await setBridge("repeated", "--from-bullmq", "repeated", "--to-queue", "repeated", "--redis", other.url);
    expect(new Set((await atLeast(3, broker, "repeated")).map(({ body }) => body))).toEqual(new Set(['{"a":1}']));
    await mqctl(own.url, "clear_bridge", "repeated");
  });

  test("a job that is done and removed before its message is acked is not added again", async ({
    expect,
    onTestFinished,
  }) => {
    const proxy = await startProxy(other.nodes[0]);
    onTestFinished(() => proxy.stop());
    const seen = [];
    const worker = new Worker("quick", async ({ data }) => void seen.push(data), { connection: { url: other.url } });
    onTestFinished(() => worker.close());
    await declareQueue(broker, "quick");
    await send("quick", "cutAfterThis");
    const cut = proxy.cutBeforeReply("cutAfterThis");
    const to = ["--to-bullmq", "quick", "--redis", `redis://:${PASSWORD}@${proxy.address}`];
    await setBridge("quick", "--from-queue", "quick", ...to, "--job-options", '{"removeOnComplete":true}');
    await cut;
    await send("quick", "last");
    await soon(() => seen.includes("last"));
    expect(seen).toEqual(["cutAfterThis", "last"]);
  });

  test("a batch whose reply is lost adds each job once, and spends no attempt", async ({ expect, onTestFinished }) => {
    const proxy = await startProxy(other.nodes[0]);
    onTestFinished(() => proxy.stop());
    await declareQueue(broker, "cut", { "x-queue-type": "quorum", "x-delivery-limit": 0 });
    await Promise.all(numbers(300).map((n) => send("cut", JSON.stringify({ cutHere: n }))));
    const cut = proxy.cutBeforeReply("cutHere");
    await setBridge(
      "cut",
      "--from-queue",
      "cut",
      "--to-bullmq",
      "cut",
      "--redis",
      `redis://:${PASSWORD}@${proxy.address}`,
    );
    await cut;
    await soon(async () => (await countOf("cut")) === 0);
    expect((await waitingIn(bullQueue("cut", other.url))).map(({ data }) => data.cutHere)).toEqual(numbers(300));
  });

  test("messages wait while BullMQ's Redis is down", async ({ expect, onTestFinished }) => {
    const flaky = await startRedis({ password: PASSWORD });
    onTestFinished(() => flaky.stop());
    await declareQueue(broker, "outage");
    await setBridge("outage", "--from-queue", "outage", "--to-bullmq", "outage", "--redis", flaky.url);
    await flaky.nodes[0].kill();
    await send("outage", "1");
    await soon(async () =>
      expect(await rowOf("outage")).toMatchObject({ state: "failing", error: expect.stringMatching(/ECONNREFUSED/) }),
    );
    expect(await countOf("outage")).toBe(1);
    await flaky.nodes[0].restart();
    await soon(async () => (await countOf("outage")) === 0);
    expect(await flaky.nodes[0].command("LLEN", "bull:outage:wait")).toBe(1);
    expect(await rowOf("outage")).toMatchObject({ state: "running" });
    await mqctl(own.url, "clear_bridge", "outage");
  });

  test("jobs are routed by name, and one that no queue takes stays in BullMQ", async ({ expect }) => {
    const { topology } = new Admin(broker);
    const binding = { vhost: "/", source: "amq.topic", destination: "orders", destination_type: "queue" } as const;
    await declareQueue(broker, "orders");
    await topology.bind({ ...binding, routing_key: "order.*", arguments: {} });
    const events = bullQueue("events", other.url);
    const stray = await events.add("user.created", {}, { removeOnFail: true });
    const [first] = await events.addBulk(numbers(100).map((n) => ({ name: "order.placed", data: { n } })));
    await setBridge("events", "--from-bullmq", "events", "--to-exchange", "amq.topic", "--redis", other.url);
    const messages = await atLeast(100, broker, "orders");
    expect(messages.map(({ body }) => JSON.parse(body).n)).toEqual(numbers(100));
    expect(messages[0]).toMatchObject({
      routingKey: "order.placed",
      properties: { content_type: "application/json", type: "order.placed", headers: { "x-bullmq-job-id": first?.id } },
    });
    await soon(async () => (await events.getCompletedCount()) === 100 && (await stray.isDelayed()));

    await topology.bind({ ...binding, routing_key: "user.*", arguments: {} });
    await events.promoteJobs();
    expect((await atLeast(101, broker, "orders")).at(-1)?.routingKey).toBe("user.created");
    expect(await events.getFailedCount()).toBe(0);
  });

  test("--max-waiting leaves the backlog at the source, in both directions", async ({ expect }) => {
    await Promise.all([declareQueue(broker, "out"), declareQueue(broker, "in")]);
    const [fed, drained] = [bullQueue("fed", own.url), bullQueue("drained", own.url)];
    await Promise.all(numbers(50).map((n) => send("out", String(n))));
    await drained.addBulk(numbers(50).map((n) => ({ name: "job", data: n })));
    await setBridge("out", "--from-queue", "out", "--to-bullmq", "fed", "--max-waiting", "5");
    await setBridge("in", "--from-bullmq", "drained", "--to-queue", "in", "--max-waiting", "5");
    const counts = () => Promise.all([countOf("out"), fed.getWaitingCount(), drained.getWaitingCount(), countOf("in")]);
    await soon(async () => expect(await counts()).toEqual([45, 5, 40, 5]));
    await Promise.all([fed.drain(), broker.vhost().contents.purge("in")]);
    await soon(async () => expect(await counts()).toEqual([40, 5, 35, 5]));

    await mqctl(own.url, "clear_bridge", "in");
    await soon(async () => expect((await waitingIn(drained)).map(({ data }) => data)).toEqual(numbers(50).slice(10)));
  });

  test("a job whose lock has lapsed does not stop the bridge", async ({ expect }) => {
    await declareQueue(broker, "lapse");
    const jobs = bullQueue("lapse", other.url);
    await send("lapse", "in the way");
    await jobs.add("job", 1, { jobId: "held" });
    await setBridge(
      "lapse",
      "--from-bullmq",
      "lapse",
      "--to-queue",
      "lapse",
      "--max-waiting",
      "1",
      "--redis",
      other.url,
    );
    const workerConnections = async () =>
      String(await other.nodes[0].command("CLIENT", "LIST")).match(/^id=\d+(?=.* name=bull:bGFwc2U= )/gm);
    const before = await soon(async () => (await workerConnections()) ?? false);
    await soon(async () => (await other.nodes[0].command("DEL", "bull:lapse:held:lock")) === 1);
    await soon(async () => {
      await broker.vhost().contents.purge("lapse");
      return (await jobs.getCompletedCount()) === 1;
    });
    expect(await workerConnections()).toEqual(before);
  });

  test("a bridge whose worker hangs without an error starts over", async ({ expect, onTestFinished }) => {
    const { promise: hung, resolve: onHung } = Promise.withResolvers();
    const { waitForJob } = Worker.prototype;
    let stuck: Worker | undefined;
    Worker.prototype.waitForJob = async function (...args) {
      if (this.name === "hang") stuck ??= this;
      if (this !== stuck) return waitForJob.apply(this, args);
      onHung();
      await once(this, "closing");
      return Infinity;
    };
    onTestFinished(() => {
      Worker.prototype.waitForJob = waitForJob;
    });
    await declareQueue(broker, "hang");
    await setBridge("hang", "--from-bullmq", "hang", "--to-queue", "hang", "--redis", other.url);
    await hung;
    await bullQueue("hang", other.url).add("job", 1);
    await soon(async () => expect(await countOf("hang")).toBe(1));
  });

  test("no job is lost or doubled when a server dies before telling BullMQ", async ({ expect, onTestFinished }) => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const tool = await Broker.open(redis.url, { role: "tool" });
    onTestFinished(() => tool.close());
    await declareQueue(tool, "moved");
    const jobs = bullQueue("crash", other.url);
    await jobs.addBulk(numbers(100).map((n) => ({ name: "job", data: n })));
    await mqctl(redis.url, "set_bridge", "b", "--from-bullmq", "crash", "--to-queue", "moved", "--redis", other.url);
    const dying = spawn(process.execPath, [`${import.meta.dirname}/dying-server.js`, redis.url], { stdio: "inherit" });
    killWithParent(dying);
    await once(dying, "exit");
    const held = await jobs.getActive();
    expect(held).not.toEqual([]);
    // As if the locks had run out.
    await other.nodes[0].command("DEL", ...held.map(({ id }) => `bull:crash:${id}:lock`));
    expect((await new Bridges(tool).list())[0]?.state).toBe("no server");

    const successor = await startServer(redis.url);
    onTestFinished(() => successor.stop());
    await soon(async () => (await jobs.getCompletedCount()) === 100);
    expect((await peek(tool, "moved")).map(({ body }) => Number(body)).sort((a, b) => a - b)).toEqual(numbers(100));
  });

  test("messages go there and back on a Cluster, which needs a hash tag", async ({ expect, onTestFinished }) => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const onCluster = await startServer(cluster.url);
    onTestFinished(() => onCluster.stop());
    await Promise.all([declareQueue(onCluster.broker, "there"), declareQueue(onCluster.broker, "back")]);
    const there = ["set_bridge", "there", "--from-queue", "there", "--to-bullmq", "via"];
    expect((await mqctl(cluster.url, ...there)).stderr).toContain("needs a hash tag");
    await mqctl(cluster.url, ...there, "--prefix", "{bull}");
    await mqctl(cluster.url, "set_bridge", "back", "--from-bullmq", "via", "--to-queue", "back", "--prefix", "{bull}");
    await Promise.all(numbers(200).map((n) => send("there", String(n), {}, onCluster.broker)));
    expect((await atLeast(200, onCluster.broker, "back")).map(({ body }) => Number(body))).toEqual(numbers(200));
  });
});

describe("defining bridges", () => {
  beforeAll(async () => {
    await declareQueue(broker, "q");
    await setBridge("first", "--from-queue", "q", "--to-bullmq", "loop");
  });
  const outward = ["--from-queue", "q", "--to-bullmq", "b"];

  test.each([
    [["--from-queue", "q"], "Give --from-queue with --to-bullmq"],
    [[...outward, "--to-queue", "q"], "Give --from-queue with --to-bullmq"],
    [["--from-queue", "missing", "--to-bullmq", "b"], "no queue 'missing'"],
    [["--from-bullmq", "b", "--to-exchange", "missing"], "no exchange 'missing'"],
    [["--from-queue", "q", "--to-bullmq", "bull:b"], "Is part of it the prefix?"],
    [["--from-bullmq", "loop", "--to-queue", "q"], "straight back"],
    [["--from-bullmq", "b", "--to-exchange", "amq.topic", "--max-waiting", "5"], "needs a queue"],
    [[...outward, "--prefix", "warren:{schedules}"], "the prefix cannot be"],
    [[...outward, "--job-options", '{"jobId":"x"}'], "unknown job option 'jobId'"],
    [[...outward, "--job-options", '{"attempts":"3"}'], "'attempts' must be a whole number"],
    [[...outward, "--redis", "localhost"], "must start with redis://"],
  ])("%j is refused", async (args, reason) => {
    const { status, stderr } = await mqctl(own.url, "set_bridge", "bad", ...args);
    expect(status).not.toBe(0);
    expect(stderr).toContain(reason);
    expect(await rowOf("bad")).toBeUndefined();
  });

  test("a wrong password is refused without being repeated", async () => {
    const { stderr } = await mqctl(
      own.url,
      "set_bridge",
      "bad",
      ...outward,
      "--redis",
      other.url.replace(PASSWORD, "typo1"),
    );
    expect(stderr).toContain("WRONGPASS");
    expect(stderr).not.toContain("typo1");
  });
});
