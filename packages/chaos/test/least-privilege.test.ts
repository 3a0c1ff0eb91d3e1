import { readFileSync } from "node:fs";
import { Schedules } from "@warrenmq/bullmq";
import { deployments, eventually, startWarren } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { connectAmqp } from "../dist/actors/amqp-client.js";
import { connectSdk } from "../dist/actors/sdk-client.js";
import { withBroker } from "../dist/queues.js";

const manual = readFileSync(new URL("../../../docs/cluster.md", import.meta.url), "utf8");
const [, rules] = /^user warren on >PASSWORD (.*)$/m.exec(manual);

test.each(deployments)(
  "the documented ACL user is enough on $name, over TLS",
  { timeout: 60_000 },
  async ({ start }) => {
    const redis = await start({ tls: true, password: "root", user: { name: "warren", password: "secret", rules } });
    onTestFinished(() => redis.stop());
    const server = await startWarren({ redis: redis.url });
    onTestFinished(() => server.stop());
    const [sdk, amqp] = await Promise.all([connectSdk(redis.url), connectAmqp(server.amqpUrl)]);

    const sizes = new Set();
    await amqp.declareQueue("work", {});
    await sdk.consume("work", 1, async (body) => {
      sizes.add(body.length);
      return "acked";
    });
    await amqp.publish({ exchange: "", routingKey: "work", body: Buffer.alloc(300_000) });
    await sdk.publish({ exchange: "", routingKey: "work", body: Buffer.alloc(1), headers: { "x-delay": 10 } });
    const schedule = { vhost: "/", name: "tick", exchange: "", routing_key: "work", every_ms: 100 };
    await withBroker(redis.url, (broker) => new Schedules(broker).set(schedule));
    await eventually(() => expect(sizes).toEqual(new Set([300_000, 1, 0])));

    await Promise.all([sdk.close(), amqp.close()]);
    for (const node of redis.nodes) expect(await node.command("ACL", "LOG")).toEqual([]);
  },
);
