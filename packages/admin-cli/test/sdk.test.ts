import { eventually, startRedis } from "@warrenmq/testkit";
import { connect, defineExchange, defineQueue } from "@warrenmq/worker-sdk";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { mqctlFor } from "./mqctl.js";

let redis: Awaited<ReturnType<typeof startRedis>>;
const { ok, json } = mqctlFor(() => redis.url);
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

async function clientIn(vhost: string) {
  await ok("add_vhost", vhost);
  const client = await connect(redis.url, { vhost, logger: false });
  onTestFinished(() => client.close({ graceMs: 0 }));
  return { client, list: (...args: string[]) => json("-p", vhost, ...args) };
}

test("lists an SDK client's connection, channel and consumer, and closes it", async () => {
  const { client, list } = await clientIn("listed");
  const statuses = [];
  client.on("status", (status) => statuses.push(status));
  await client.declareQueue("q");
  await Promise.all([1, 2, 3].map((body) => client.send("q", body)));
  const held = [await client.get("q")];
  const { tag } = await client.consume("q", { ack: "manual", prefetch: 5 }, (message) => held.push(message));
  await eventually(() => held.length === 3);

  expect(await list("list_connections", "name", "protocol", "channels")).toEqual([
    { name: client.id, protocol: "Warren SDK", channels: 1 },
  ]);
  expect(await list("list_channels", "pid,consumer_count,messages_unacknowledged,messages_unconfirmed")).toEqual([
    { pid: client.id, consumer_count: 1, messages_unacknowledged: 3, messages_unconfirmed: 0 },
  ]);
  expect(await list("list_consumers", "channel_pid", "consumer_tag", "prefetch_count")).toEqual([
    { channel_pid: client.id, consumer_tag: tag, prefetch_count: 5 },
  ]);

  await ok("close_connection", client.id, "maintenance");
  await eventually(() => statuses.length === 1);
  held[1].ack();
  held[2].ack();
  await eventually(() => statuses.length === 2);
  expect(statuses).toEqual([{ type: "closed_by_operator", reason: "maintenance" }, { type: "closed" }]);
  expect(await list("list_connections")).toEqual([]);
  expect(await list("list_queues", "messages_ready", "consumers")).toEqual([{ messages_ready: 1, consumers: 0 }]);
});

test("counts dropped duplicates among a queue's totals", async () => {
  const { client, list } = await clientIn("totals");
  await client.declareQueue("q", { dedupWindowMs: 60_000 });
  for (const messageId of ["a", "a", "a", "b"]) await client.send("q", "x", { messageId });
  (await client.get("q")).ack();
  await client.flush();
  expect(await list("list_queues", "messages_deduplicated,messages_acknowledged,messages_dead_lettered")).toEqual([
    { messages_deduplicated: 2, messages_acknowledged: 1, messages_dead_lettered: 0 },
  ]);
});

test.each([
  ["its dead-letter queue", { deadLetterQueue: "billing.dead" }],
  ["the fallback queue", {}],
])("a typed consumer takes its dead letters back from %s", async (name, options) => {
  const { client, list } = await clientIn(name);
  const billingWith = (cents) => {
    const orders = defineExchange("orders", { type: "topic", messages: { "order.placed": z.object({ cents }) } });
    return defineQueue("billing", { bindings: [orders.on("order.*")], ...options });
  };
  const seen = [];
  const note = ({ exchange, routingKey, body, attempt }) => seen.push({ exchange, routingKey, body, attempt });
  const strict = await client.consume(billingWith(z.number().positive()), note);
  await client.publish("orders", "order.placed", { cents: -1 });
  await eventually(async () => (await client.inspect("billing.dead")).ready === 1);
  await strict.close();

  await client.consume(billingWith(z.number()), note);
  expect(await list("replay_dead_letters", "billing.dead")).toEqual({ messages: 1, skipped: 0, full: [] });
  await eventually(() => seen.length > 0);
  expect(seen).toEqual([{ exchange: "orders", routingKey: "order.placed", body: { cents: -1 }, attempt: 1 }]);
});
