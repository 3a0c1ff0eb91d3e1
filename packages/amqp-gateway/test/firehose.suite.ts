import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { consume, numbers } from "./fixture.js";

export function firehoseSuite(site) {
  /** A vhost of its own, entered through another process's gateway, with a queue on its trace exchange. */
  async function tapped(options = {}) {
    const vhost = randomUUID();
    await site.admin.vhosts.put(vhost);
    await site.admin.permissions.set({ user: "guest", vhost, configure: ".*", write: ".*", read: ".*" });
    await site.remoteGateway();
    const { port } = await site.addGateway({ broker: site.remoteBroker, ...options });
    const channel = await site.channel({ port, vhost });
    for (const queue of ["tap", "work"]) await channel.assertQueue(queue);
    await channel.bindQueue("tap", "amq.rabbitmq.trace", "#");
    await channel.bindQueue("work", "amq.direct", "hidden");
    const copies = async () => {
      const first = await channel.get("tap", { noAck: true });
      return first ? [first, ...(await copies())] : [];
    };
    return { vhost, port, channel, copies, trace: (isOn) => site.admin.vhosts.setTracing(vhost, isOn) };
  }
  const summary = ({ fields, content }) => `${fields.routingKey} ${content}`;

  describe("the firehose", () => {
    test("copies each publish and delivery, with RabbitMQ's headers", async () => {
      const { vhost, channel, copies, trace } = await tapped();
      await trace(true);
      channel.publish("amq.direct", "key", Buffer.from("body"), { BCC: ["hidden"], type: "t", headers: { a: 1 } });
      channel.nack(await channel.get("work"));
      await (await consume(channel, "work")).reach(1);

      const [published, got, delivered, ...rest] = await copies();
      expect([published, got, delivered, ...rest].map(summary)).toEqual([
        "publish.amq.direct body",
        "deliver.work body",
        "deliver.work body",
      ]);
      expect(published.fields.exchange).toBe("amq.rabbitmq.trace");
      expect(published.properties.headers).toEqual({
        exchange_name: "amq.direct",
        routing_keys: ["key", "hidden"],
        routed_queues: ["work"],
        properties: { type: "t", headers: { a: 1 } },
        node: expect.stringContaining("@"),
        vhost,
        connection: expect.stringContaining(" -> "),
        channel: 1,
        user: "guest",
      });
      expect([got, delivered].map(({ properties }) => properties.headers.redelivered)).toEqual([0, 1]);
    });

    test("starts and stops with the very next message, for old and new connections, in order", async () => {
      const { vhost, port, channel, copies, trace } = await tapped();
      const send = (on, bodies) => {
        for (const body of bodies) on.sendToQueue("work", Buffer.from(body));
        return on.checkQueue("work");
      };
      await send(channel, ["before"]);
      await trace(true);
      await send(channel, numbers(50));
      await send(await site.channel({ port, vhost }), ["newcomer"]);
      await trace(false);
      await send(channel, ["after"]);
      expect((await copies()).map(summary)).toEqual([...numbers(50), "newcomer"].map((body) => `publish. ${body}`));
    });

    test("copies a large body whole, from a queue with the longest name", async () => {
      const { channel, copies, trace } = await tapped();
      const { queue } = await channel.assertQueue("q".repeat(255));
      const bodies = ["a", "b"].map((fill) => Buffer.alloc(300_000, fill));
      await trace(true);
      for (const body of bodies) {
        channel.sendToQueue(queue, body);
        await channel.get(queue, { noAck: true });
      }
      expect((await copies()).map(({ content }) => bodies.findIndex((body) => body.equals(content)))).toEqual([
        0, 0, 1, 1,
      ]);
    });

    test("drops copies beyond its limit, and no original", async () => {
      const { channel, copies, trace } = await tapped({ limits: { maxFirehoseBytes: 1 } });
      await trace(true);
      for (const body of numbers(200)) channel.sendToQueue("work", Buffer.from(body));
      expect((await channel.checkQueue("work")).messageCount).toBe(200);
      expect((await copies()).length).toBeLessThan(100);
    });
  });
}
