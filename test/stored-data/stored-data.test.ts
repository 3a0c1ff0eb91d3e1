import { readFileSync } from "node:fs";
import { AccessControl, Admin } from "@warrenmq/admin";
import { Bridges, Schedules } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import { type Deployment, deployments, eventually } from "@warrenmq/testkit";
import { decodeProperties, encodeProperties, tableFromPlain, tableToPlain } from "@warrenmq/wire";
import { Subscription } from "@warrenmq/worker-sdk/subscription";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

const dumps = JSON.parse(readFileSync(new URL("format-1.json", import.meta.url), "utf8"));
const soon = { interval: 10, timeout: 25_000 };
const headersOf = ({ properties }) => tableToPlain(decodeProperties(properties).headers);

describe.each(deployments)("data stored in format 1, opened on $name", ({ start }) => {
  let deployment: Deployment;
  let broker: Broker;
  const shop = () => broker.vhost("shop");
  const statistics = (name) => shop().contents.statistics(shop().definitions.queues.get(name));

  async function drain(queue, count) {
    const deliveries = [];
    const deliver = (delivery) => {
      subscription.ack(delivery);
      return deliveries.push(delivery) > 0;
    };
    const subscription = await Subscription.open(shop(), { queue, sink: { deliver, ended() {} } });
    subscription.resume();
    await expect.poll(() => deliveries.length, soon).toBe(count);
    await subscription.close();
    return deliveries;
  }

  beforeAll(async () => {
    deployment = await start();
    for (const [key, dump] of Object.entries(dumps)) {
      await (await deployment.primaryOf(key)).command("RESTORE", key, 0, Buffer.from(dump, "base64"));
    }
    broker = await Broker.open(deployment.url, { role: "server" });
    await shop().refresh();
    // The session that recorded the data is dead, and its exclusive queue goes with it.
    await eventually(async () => {
      await shop().refresh();
      return !shop().definitions.queues.has("own");
    });
  });
  afterAll(async () => {
    await broker.close();
    await deployment.stop();
  });

  test("has its users, settings, schedules and bridges", async () => {
    const access = new AccessControl(broker);
    expect(await access.login("clerk", "correct horse", "127.0.0.1")).toMatchObject({ tags: ["monitoring"] });
    access.close();
    const { permissions, vhosts } = new Admin(broker);
    expect(await permissions.list({ user: "clerk" })).toMatchObject([{ vhost: "shop", configure: "^own" }]);
    expect(await permissions.listTopics({ user: "clerk" })).toMatchObject([{ exchange: "orders", write: "^eu" }]);
    expect(await vhosts.limits("shop")).toEqual({ "max-queues": 100 });
    expect(broker.redis.durability).toEqual({ strict: true, minReplicas: 0 });
    expect(await new Schedules(broker).list()).toMatchObject([{ name: "yearly", cron: "0 0 1 1 *" }]);
    expect(await new Bridges(broker).list()).toMatchObject([{ name: "out", bullmq_queue: "jobs" }]);
  });

  test("routes by its bindings", async () => {
    const properties = encodeProperties({ headers: tableFromPlain({ tier: 1 }) });
    const message = { exchange: "orders", routingKey: "eu.paid", properties, body: Buffer.alloc(0) };
    expect(await shop().route(message)).toEqual(["ranked"]);
  });

  test("delivers packed, unpacked and abandoned messages in order", async () => {
    await expect.poll(() => statistics("bursts"), soon).toMatchObject({ ready: 87, unacked: 0 });
    const expected = Array.from({ length: 90 }, (_, number) => number).filter(
      (number) => ![0, 35, 70].includes(number),
    );
    const deliveries = await drain("bursts", 87);
    expect(deliveries.map(({ body }) => Number(body))).toEqual(expected);
    expect(deliveries.map(({ redelivered }) => redelivered)).toEqual(expected.map((number) => number < 40));
  });

  test("delivers by priority, with large bodies and properties whole", async () => {
    const [large, low] = await drain("ranked", 2);
    expect(String(large.body)).toBe("x".repeat(40_000));
    expect(headersOf(low)).toEqual({ big: -(2n ** 62n) });
  });

  test("has packs that are delayed or have a priority", async () => {
    const delayed = [];
    for await (const { message } of shop().contents.peek("later", { limit: 20, delayed: true })) delayed.push(message);
    expect(delayed.map(({ body }) => body).join()).toBe("d0,d1,d2,d3,d4,d5,d6,d7,d8");
    await expect.poll(() => statistics("urgent"), soon).toMatchObject({ ready: 40, unacked: 0 });
    const numbers = (await drain("urgent", 40)).map(({ body }) => Number(body));
    expect(numbers).toEqual(Array.from({ length: 40 }, (_, number) => number));
  });

  test("keeps ordering keys and remembered ids", async () => {
    const properties = encodeProperties({ messageId: "a1" });
    await shop()
      .publisher()
      .send({ exchange: "", routingKey: "keyed", properties, body: Buffer.from("again") });
    await expect.poll(() => statistics("keyed"), soon).toMatchObject({ ready: 3, keyBlocked: 1, deduplicated: 1 });
    expect((await drain("keyed", 3)).map(({ body }) => String(body))).toEqual(["a1", "b1", "a2"]);
  });

  test("keeps timers and a pause", async () => {
    expect(await statistics("timed")).toMatchObject({ ready: 1, retrying: 1, delayed: 1 });
    await expect.poll(() => statistics("paused"), soon).toMatchObject({ ready: 1, paused: true, consumers: 0 });
  });

  test("forwards what was in the outbox", async () => {
    const [letter] = await drain("dead", 1);
    expect(String(letter.body)).toBe("y".repeat(40_000));
    expect(headersOf(letter)["x-death"]).toMatchObject([{ queue: "dying", reason: "expired" }]);
  });
});
