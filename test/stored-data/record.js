// Records a sample of every kind of stored data, as a process that was killed leaves it, for stored-data.test.ts:
//   node test/stored-data/record.js test/stored-data/format-N.json
// Run it on Redis 7.0, whose dumps every later server reads. A released format's file is never recorded again.
import { writeFileSync } from "node:fs";
import { Admin } from "@warrenmq/admin";
import { MAX_TIMER_MS } from "@warrenmq/base";
import { Bridges, Schedules } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import { startRedis } from "@warrenmq/testkit";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { Subscription } from "@warrenmq/worker-sdk/subscription";

const redis = await startRedis();
// A tool does no upkeep, so the outbox and the chores stay as they are.
const broker = await Broker.open(redis.url, { role: "tool", name: "recorder" });
const admin = new Admin(broker);
await broker.vhosts.put("shop", { description: "The shop", limits: { "max-queues": 100 } });
await admin.users.put("clerk", { password: "correct horse", tags: ["monitoring"] });
await admin.permissions.set({ user: "clerk", vhost: "shop", configure: "^own", write: ".*", read: ".*" });
await admin.permissions.setTopic({ user: "clerk", vhost: "shop", exchange: "orders", write: "^eu", read: ".*" });
await broker.setDurability({ strict: true, minReplicas: 0 });

const shop = broker.vhost("shop");
const declare = (name, args = {}, more = {}) =>
  shop.queues.declare({ name, arguments: tableFromPlain(args), ...more }, "recorder");
const publisher = shop.publisher();
const send = (routingKey, body, { headers, ...properties } = {}) =>
  publisher.send({
    exchange: "",
    routingKey,
    properties: encodeProperties({ ...properties, headers: headers && tableFromPlain(headers) }),
    body: Buffer.from(body),
  });
async function take(queue, count) {
  const deliveries = [];
  const sink = { deliver: (delivery) => deliveries.push(delivery) > 0, ended() {} };
  const subscription = await Subscription.open(shop, { queue, sink, prefetch: count });
  subscription.resume();
  subscription.setPrefetch(0);
  await subscription.flush();
  return { subscription, deliveries };
}

await shop.exchanges.declare({ name: "orders", type: "topic" });
await shop.exchanges.declare({ name: "regions", type: "headers" });
await declare("dead");
await declare("bursts");
await declare("ranked", { "x-max-priority": 5 });
await declare("keyed", { "x-ordered-by": "customer", "x-dedup-window": MAX_TIMER_MS });
await declare("timed");
await declare("dying");
await declare("paused");
await declare("own", {}, { exclusive: true });
await shop.bindings.add({ source: "orders", destinationType: "exchange", destination: "regions", routingKey: "eu.#" });
await shop.bindings.add({ source: "regions", destination: "ranked", arguments: tableFromPlain({ tier: 1 }) });
const definition = { "dead-letter-exchange": "", "dead-letter-routing-key": "dead" };
await shop.policies.set({ name: "dlx", pattern: "^dying$", applyTo: "queues", priority: 0, definition });

// Three packs: one unpacked by a requeue, one partly delivered, and one unread with a member removed.
await Promise.all(Array.from({ length: 90 }, (_, number) => send("bursts", String(number))));
const bursts = await take("bursts", 40);
bursts.subscription.ack(bursts.deliveries[0]);
bursts.subscription.ack(bursts.deliveries[35]);
bursts.subscription.settle(bursts.deliveries[1], { verdict: "requeue" });
await bursts.subscription.flush();
for await (const { message } of shop.contents.peek("bursts", { limit: 90 })) {
  if (String(message.body) === "70") await shop.contents.remove("bursts", message.ref);
}

await send("ranked", "low", { headers: { big: -(2n ** 62n), BCC: ["nowhere"] }, contentType: "text/plain" });
await send("ranked", "x".repeat(40_000), { priority: 4 });

for (const [id, customer] of [
  ["a1", "a"],
  ["a2", "a"],
  ["b1", "b"],
])
  await send("keyed", id, { messageId: id, headers: { customer } });
await take("keyed", 3);

await send("timed", "retrying");
const timed = await take("timed", 1);
timed.subscription.settle(timed.deliveries[0], { verdict: "postpone", delayMs: MAX_TIMER_MS });
await timed.subscription.flush();
await send("timed", "expiring", { expiration: String(MAX_TIMER_MS) });
await send("timed", "delayed", { headers: { "x-delay": MAX_TIMER_MS } });

await declare("later");
await Promise.all(
  Array.from({ length: 9 }, (_, at) => send("later", `d${at}`, { headers: { "x-delay": MAX_TIMER_MS } })),
);
await declare("urgent", { "x-max-priority": 5 });
await Promise.all(Array.from({ length: 40 }, (_, number) => send("urgent", String(number), { priority: 3 })));
const urgent = await take("urgent", 25);
urgent.subscription.settle(urgent.deliveries[1], { verdict: "requeue" });
await urgent.subscription.flush();

await send("dying", "y".repeat(40_000), { expiration: "0" });
await send("paused", "waiting");
await shop.contents.setPaused("paused", true);
await Subscription.open(shop, { queue: "paused", sink: { deliver: () => true, ended() {} } });

await new Schedules(broker).set({
  vhost: "shop",
  name: "yearly",
  cron: "0 0 1 1 *",
  exchange: "orders",
  routing_key: "tick",
});
await new Bridges(broker).set({
  vhost: "shop",
  name: "out",
  direction: "to-bullmq",
  queue: "paused",
  bullmq_queue: "jobs",
});

const dumps = {};
for (const key of (await redis.nodes[0].command("KEYS", "*")).sort()) {
  if (key.includes(":call:")) continue;
  dumps[key] = (await broker.redis.run(key, {}, (link) => link.command("DUMP", [key]))).toString("base64");
}
writeFileSync(process.argv[2], `${JSON.stringify(dumps, null, 2)}\n`);
await broker.close();
await redis.stop();
