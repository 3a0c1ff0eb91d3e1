import { once } from "node:events";
import { deployments, eventually, startWarren } from "@warrenmq/testkit";
import { connect } from "@warrenmq/worker-sdk";
import amqp from "amqplib";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { httpClient } from "./client.js";

describe.each(deployments)("the management API on $name", ({ start }) => {
  let redis: Awaited<ReturnType<typeof start>>;
  let warren: Awaited<ReturnType<typeof startWarren>>;
  let api: ReturnType<typeof httpClient>;
  let vhosts = 0;
  let v: string;

  beforeAll(async () => {
    redis = await start();
    warren = await startWarren({ redis: redis.url });
    api = httpClient(warren.httpUrl);
  });
  afterAll(async () => {
    await warren?.stop();
    await redis?.stop();
  });
  beforeEach(async () => {
    v = `v${++vhosts}`;
    await api.put(`/vhosts/${v}`);
  });

  const statusOf = async (method, path, body?) => (await api.call(method, path, body)).status;
  const take = (queue, ackmode, count = 10) =>
    api.post(`/queues/${v}/${queue}/get`, { count, ackmode, encoding: "auto" });
  const bodies = (messages) => messages.map(({ payload }) => payload);
  const browse = async (queue) => bodies((await api.get(`/queues/${v}/${queue}/messages`)).items);
  const fill = async (queue, payloads, args = {}) => {
    await api.put(`/queues/${v}/${queue}`, { durable: true, arguments: args });
    for (const payload of payloads) await api.publish(v, queue, payload);
  };

  test("declares and deletes with RabbitMQ's statuses and errors", async () => {
    for (const [path, body] of [
      [`/queues/${v}/a%2Fb%20%25%3F%C3%A9`, { durable: true }],
      [`/exchanges/${v}/x`, { type: "topic", durable: true }],
    ] as const) {
      expect([await statusOf("PUT", path, body), await statusOf("PUT", path, body)]).toEqual([201, 204]);
      expect(await api.call("PUT", path, { ...body, durable: false })).toMatchObject({
        status: 400,
        body: { error: "bad_request", reason: expect.stringContaining("inequivalent arg 'durable'") },
      });
      expect(await api.get(path)).toMatchObject({ ...body, vhost: v, name: decodeURIComponent(path.split("/")[3]) });
      expect([await statusOf("DELETE", path), await statusOf("DELETE", path)]).toEqual([204, 404]);
      expect((await api.call("GET", path)).body.error).toBe("Object Not Found");
    }
    expect(await statusOf("GET", "/queues/nowhere")).toBe(404);
    await fill("full", ["a"]);
    expect(await statusOf("DELETE", `/queues/${v}/full?if-empty=true`)).toBe(400);
    await api.delete(`/queues/${v}/full/contents`);
    expect(await statusOf("DELETE", `/queues/${v}/full?if-empty=true`)).toBe(204);
  });

  test("tells bindings apart by their properties key", async () => {
    await fill("q", []);
    const between = `/bindings/${v}/e/amq.topic/q/q`;
    for (const binding of [
      { routing_key: "a.#" },
      {},
      { routing_key: "a.#", arguments: { n: 1 } },
      { routing_key: "~" },
    ]) {
      expect(await statusOf("POST", between, binding)).toBe(201);
    }
    const keys = (await api.get(between)).map((binding) => binding.properties_key);
    expect(keys.toSorted()).toEqual(["%7E", "a.%23", expect.stringMatching(/^a\.%23~.+/), "~"]);
    expect(await api.publish(v, "a.b", "hi", {}, "amq.topic")).toEqual({ routed: true });
    for (const key of keys) await api.delete(`${between}/${encodeURIComponent(key)}`);
    expect(await api.get(`/queues/${v}/q/bindings`)).toMatchObject([{ source: "", routing_key: "q" }]);
    expect(await api.publish(v, "a.b", "hi", {}, "amq.topic")).toEqual({ routed: false });
  });

  test("gets messages in each ack mode, and counts at once", async () => {
    await fill("q", []);
    const properties = { delivery_mode: 2, timestamp: 5, headers: { a: 1, b: { c: 1.5 } } };
    await api.publish(v, "q", "first", properties);
    await api.post(`/exchanges/${v}/amq.default/publish`, {
      routing_key: "q",
      payload: "/wA=",
      payload_encoding: "base64",
    });
    expect(await api.get(`/queues/${v}/q`)).toMatchObject({
      messages: 2,
      messages_ready: 2,
      messages_unacknowledged: 0,
    });

    const shared = { exchange: "", routing_key: "q", redelivered: false };
    expect(await take("q", "ack_requeue_true")).toEqual([
      { ...shared, payload: "first", payload_bytes: 5, payload_encoding: "string", message_count: 1, properties },
      { ...shared, payload: "/wA=", payload_bytes: 2, payload_encoding: "base64", message_count: 0, properties: [] },
    ]);
    expect(await take("q", "reject_requeue_true", 1)).toMatchObject([{ payload: "first", redelivered: true }]);
    expect(bodies(await take("q", "ack_requeue_false", 1))).toEqual(["first"]);
    expect(bodies(await take("q", "reject_requeue_false"))).toEqual(["/wA="]);
    expect(await api.get(`/queues/${v}/q`)).toMatchObject({ messages: 0, consumers: 0 });
  });

  test("pages, searches, sorts and trims a listing", async () => {
    await Promise.all([
      fill("Job.a", ["1"]),
      fill("job.b", ["1", "2", "3"]),
      fill("job.c", ["1", "2"]),
      fill("mail", []),
    ]);
    expect(await api.get(`/queues/${v}?page=2&page_size=2&name=JOB&columns=name,message_stats.publish`)).toEqual({
      items: [{ name: "job.c", message_stats: { publish: 2 } }],
      filtered_count: 3,
      item_count: 1,
      page: 2,
      page_count: 2,
      page_size: 2,
      total_count: 4,
    });
    const longest = await api.get(`/queues/${v}?page=1&page_size=2&sort=messages&sort_reverse=true&columns=name`);
    expect(longest.items).toEqual([{ name: "job.b" }, { name: "job.c" }]);
    expect((await api.call("GET", `/queues/${v}?page=2`)).body.error).toBe("page_out_of_range");
    expect((await api.call("GET", `/queues/${v}?page=1&page_size=501`)).body.error).toBe(
      "invalid_pagination_parameters",
    );
    expect(await statusOf("GET", `/queues/${v}?page=1&use_regex=true&name=(`)).toBe(400);
  });

  test("answers the requests of KEDA's scaler and of Flower", async () => {
    await Promise.all([fill("celery", ["1", "2"]), fill("celery.low", ["1"]), fill("other", [])]);
    const rate = { rate: expect.any(Number) };
    const celery = { name: "celery", messages: 2, messages_ready: 2, messages_unacknowledged: 0 };
    expect(await api.get(`/queues/${v}/celery`)).toMatchObject({
      ...celery,
      message_stats: { publish_details: rate, deliver_get_details: rate },
    });
    expect(
      await api.get(`/queues/${v}?page=1&use_regex=true&pagination=false&name=%5Ecelery&page_size=100`),
    ).toMatchObject({
      page_count: 1,
      items: [celery, { name: "celery.low", messages: 1 }],
    });
    expect(await api.get(`/queues/${v}`)).toContainEqual(expect.objectContaining({ ...celery, consumers: 0 }));
    await eventually(async () => {
      await api.publish(v, "other", "more");
      return (await api.get(`/queues/${v}/other`)).message_stats.publish_details.rate > 0;
    });
  });

  test("browses, removes, moves and replays without consuming", async () => {
    await fill("dead", []);
    await fill("work", ["a", "b", "c"], { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" });
    const first = await api.get(`/queues/${v}/work/messages?count=2`);
    const second = await api.get(`/queues/${v}/work/messages?count=2&offset=${first.next}`);
    expect([bodies(first.items), bodies(second.items), second.next]).toEqual([["a", "b"], ["c"], null]);
    await api.delete(`/queues/${v}/work/messages/${encodeURIComponent(first.items[1].id)}`);

    expect(await take("work", "reject_requeue_false")).toMatchObject([{ redelivered: false }, { payload: "c" }]);
    await eventually(async () => expect(await browse("dead")).toEqual(["a", "c"]));
    expect(await api.post(`/queues/${v}/dead/replay`, { count: 1 })).toMatchObject({ moved: 1 });
    expect(await api.post(`/queues/${v}/dead/move`, { destination: "work" })).toMatchObject({ moved: 1 });
    await eventually(async () => expect([await browse("work"), await browse("dead")]).toEqual([["a", "c"], []]));
    expect(await statusOf("GET", `/queues/${v}/work/messages?offset=-1`)).toBe(400);
  });

  test("lists and cancels delayed messages, and pauses a queue", async () => {
    await fill("q", []);
    await api.publish(v, "q", "later", { headers: { "x-delay": 7_200_000 } });
    await api.publish(v, "q", "sooner", { headers: { "x-delay": 3_600_000 } });
    const { items } = await api.get(`/queues/${v}/q/delayed`);
    expect(bodies(items)).toEqual(["sooner", "later"]);
    expect(items[0].due_at - Date.now()).toBeCloseTo(3_600_000, -5);
    await api.delete(`/queues/${v}/q/messages/${encodeURIComponent(items[0].id)}`);
    await api.put(`/queues/${v}/q/paused`);
    expect(await api.get(`/queues/${v}/q`)).toMatchObject({ messages: 0, messages_delayed: 1, state: "paused" });
    await api.delete(`/queues/${v}/q/paused`);
    expect((await api.get(`/queues/${v}/q`)).state).toBe("running");
  });

  test("traces a route without publishing", async () => {
    await Promise.all([fill("paid", []), fill("rest", [])]);
    await api.put(`/exchanges/${v}/orders`, { type: "topic", arguments: { "alternate-exchange": "amq.fanout" } });
    await api.post(`/bindings/${v}/e/orders/q/paid`, { routing_key: "*.paid" });
    await api.post(`/bindings/${v}/e/amq.fanout/q/rest`, {});
    const trace = async (exchange, routing_key) => {
      const { queues, links } = await api.post(`/exchanges/${v}/${exchange}/route`, { routing_key });
      return [queues, links.filter((link) => link.followed).map((link) => link.destination)];
    };
    expect(await trace("orders", "eu.paid")).toEqual([["paid"], ["paid"]]);
    expect(await trace("orders", "eu.lost")).toEqual([["rest"], ["rest", "amq.fanout"]]);
    expect(await trace("amq.default", "rest")).toEqual([["rest"], ["rest"]]);
    expect(await trace("amq.default", "missing")).toEqual([[], []]);
    expect((await api.get(`/vhosts/${v}`)).messages).toBe(0);
  });

  test("lists a client's connection, channel and consumer, and closes it", async () => {
    await fill("q", ["a", "b"]);
    const connection = await amqp.connect(`${warren.amqpUrl}/${v}`, {
      clientProperties: { connection_name: "worker" },
    });
    const channel = await connection.createChannel();
    await channel.prefetch(1);
    await new Promise((resolve) => channel.consume("q", resolve, { consumerTag: "tag" }));

    const [listed] = await api.get(`/vhosts/${v}/connections?name=work`);
    expect(listed).toMatchObject({ user: "guest", channels: 1, client_properties: { connection_name: "worker" } });
    const address = `/connections/${encodeURIComponent(listed.name)}`;
    expect(await api.get(`${address}/channels`)).toMatchObject([{ number: 1, messages_unacknowledged: 1 }]);
    const consumer = {
      consumer_tag: "tag",
      prefetch_count: 1,
      channel_details: { connection_name: listed.name, number: 1 },
    };
    expect(await api.get(`/consumers/${v}`)).toMatchObject([{ ...consumer, queue: { name: "q", vhost: v } }]);
    expect(await api.get(`/overview?vhost=${v}`)).toMatchObject({
      object_totals: { connections: 1, channels: 1, consumers: 1, queues: 1 },
      queue_totals: { messages: 2, messages_unacknowledged: 1 },
    });

    connection.on("error", () => {});
    const closed = once(connection, "close");
    expect((await api.call("DELETE", address, undefined, { "x-reason": "maintenance" })).status).toBe(204);
    expect(String((await closed)[0])).toContain("maintenance");
  });

  test("applies a policy, and carries definitions to another vhost", async () => {
    await fill("q", []);
    expect(await statusOf("PUT", `/policies/${v}/cap`, { pattern: "^q$", definition: { "max-length": 1 } })).toBe(201);
    const exported = await api.get(`/definitions/${v}`);
    await api.put(`/vhosts/${v}-copy`);
    const form = new FormData();
    form.set("file", new Blob([Buffer.from(`\uFEFF${JSON.stringify(exported)}`, "utf16le")]));
    const upload = new Response(form);
    const headers = { "content-type": upload.headers.get("content-type") };
    expect(
      (await api.call("POST", `/definitions/${v}-copy`, Buffer.from(await upload.arrayBuffer()), headers)).status,
    ).toBe(204);
    expect(await api.get(`/queues/${v}-copy/q`)).toMatchObject({ policy: "cap", features: { "max-length": 1 } });
  });

  test("holds a queue to an operator policy, and carries it in definitions", async () => {
    await api.put(`/policies/${v}/wide`, { pattern: "", definition: { "max-length": 100 } });
    await api.put(`/operator-policies/${v}/cap`, { pattern: "", definition: { "max-length": 2 } });
    await fill("q", ["a", "b", "c"], { "x-max-length": 50 });
    expect(await browse("q")).toEqual(["b", "c"]);
    await api.put(`/vhosts/${v}-copy`);
    expect(await statusOf("POST", `/definitions/${v}-copy`, await api.get(`/definitions/${v}`))).toBe(204);
    expect(await api.get(`/queues/${v}-copy/q`)).toMatchObject({
      operator_policy: "cap",
      features: { "max-length": 2 },
    });
    await api.delete(`/operator-policies/${v}/cap`);
    expect((await api.get(`/queues/${v}/q`)).features).toMatchObject({ "max-length": 50 });
  });

  test("tells AMQP clients and Prometheus the cluster's name", async () => {
    await api.put("/cluster-name", { name: v });
    const client = await amqp.connect(warren.amqpUrl);
    await client.close();
    expect(client.connection.serverProperties.cluster_name).toBe(v);
    expect((await api.send("GET", "/metrics")).body).toContain(`rabbitmq_cluster="${v}"`);
  });

  test("publishes without the properties that it does not know, and names them", async () => {
    await fill("q", []);
    expect(await api.publish(v, "q", "hi", { app_id: "a", colour: "red" })).toEqual({
      routed: true,
      ignored_properties: ["colour"],
    });
    expect((await take("q", "ack_requeue_false"))[0].properties).toEqual({ app_id: "a" });
  });

  test("counts an exchange's, a connection's and a channel's traffic, with rates, also after the client has gone", async () => {
    await fill("q", []);
    await api.post(`/bindings/${v}/e/amq.direct/q/q`, { routing_key: "k" });
    const connection = await amqp.connect(`${warren.amqpUrl}/${v}`);
    const channel = await connection.createConfirmChannel();
    const sdk = await connect(redis.url, { vhost: v });
    for (const key of ["k", "k", "nowhere"]) channel.publish("amq.direct", key, Buffer.from("hi"));
    await channel.waitForConfirms();
    await channel.get("q", { noAck: true });
    await sdk.publish("amq.direct", "k", "hi");

    const moving = { rate: expect.toSatisfy((rate) => rate > 0) };
    const channels = await api.get(`/vhosts/${v}/channels?sort=number`);
    expect(channels.map(({ message_stats }) => message_stats)).toMatchObject([
      { publish: 1, confirm: 1 },
      { publish: 3, confirm: 3, drop_unroutable: 1, get_no_ack: 1, deliver_get: 1, publish_details: moving },
    ]);
    expect(await api.get(`/connections/${encodeURIComponent(channels[1].connection)}`)).toMatchObject({
      recv_oct_details: moving,
    });
    const counted = async () => (await api.get(`/exchanges/${v}/amq.direct`)).message_stats;
    await eventually(async () =>
      expect(await counted()).toMatchObject({ publish_in: 4, publish_out: 3, publish_in_details: moving }),
    );

    await Promise.all([connection.close(), sdk.close()]);
    await eventually(async () =>
      expect(await api.get(`/overview?vhost=${v}`)).toMatchObject({
        message_stats: { confirm: 4, drop_unroutable: 1 },
        churn_rates: { connection_created: 1, connection_closed: 1, queue_created: 1 },
      }),
    );
    expect(await counted()).toMatchObject({ publish_in: 4 });
  });

  test("sets and clears a schedule", async () => {
    await fill("ticks", []);
    const schedule = { every_ms: 1000, routing_key: "ticks", payload: "tick" };
    expect(await statusOf("PUT", `/schedules/${v}/clock`, schedule)).toBe(201);
    expect(await statusOf("PUT", `/schedules/${v}/bad`, { cron: "whenever", routing_key: "ticks" })).toBe(400);
    expect(await api.get(`/schedules/${v}`)).toMatchObject([{ ...schedule, name: "clock", exchange: "" }]);
    await api.delete(`/schedules/${v}/clock`);
    expect([await api.get(`/schedules/${v}`), await api.get(`/bridges/${v}`)]).toEqual([[], []]);
  });

  test("reports metrics whose counters outlive a queue", async () => {
    const scrape = async (path = "/metrics") => (await api.send("GET", path)).body;
    const routed = async () => Number(/^rabbitmq_global_messages_routed_total (\d+)$/m.exec(await scrape())?.[1]);
    const before = await routed();
    await api.put(`/queues/${v}/say%20%22hi%22`, {});
    await api.publish(v, 'say "hi"', "hello");
    expect(await scrape("/metrics/per-object")).toContain(
      `rabbitmq_queue_messages_ready{vhost="${v}",queue="say \\"hi\\""} 1\n`,
    );
    await api.delete(`/vhosts/${v}`);
    expect(await routed()).toBe(before + 1);
  });

  test("is healthy only while every primary makes progress", async () => {
    const nodes = await api.get("/nodes");
    expect(nodes.map((node) => node.running)).toEqual((await redis.primaries()).map(() => true));
    for (const check of [
      "alarms",
      "progress",
      "virtual-hosts",
      `port-listener/${warren.amqpPort}`,
      "protocol-listener/amqp",
    ]) {
      expect(await api.get(`/health/checks/${check}`)).toMatchObject({ status: "ok" });
    }
    expect(await api.get(`/aliveness-test/${v}`)).toEqual({ status: "ok" });
    expect(await statusOf("GET", "/health/checks/port-listener/1")).toBe(503);

    const probe = httpClient(warren.httpUrl, null);
    redis.nodes[0].pause();
    try {
      expect(await probe.send("GET", "/health/ready")).toMatchObject({ status: 503, body: { status: "failed" } });
      expect((await probe.send("GET", "/health/live")).status).toBe(200);
    } finally {
      redis.nodes[0].resume();
    }
    await eventually(async () => (await probe.send("GET", "/health/ready")).status === 200);
  });
});
