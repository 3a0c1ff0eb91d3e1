import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { decodeProperties, encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { describe, expect, test } from "vitest";
import { channelOn, consume, numbers } from "./fixture.js";

const BODY = Buffer.from("body");

export function publishingSuite(site) {
  describe("publishing", () => {
    test("messages published without waiting arrive in order, once each", async () => {
      const channel = await site.channel();
      const queue = await site.queue();
      await channel.bindQueue(queue, "amq.topic", `${queue}.#`);
      const { reach } = await consume(channel, queue, { noAck: true });
      for (const body of numbers(3000)) channel.publish("amq.topic", `${queue}.é`, Buffer.from(body));
      await channel.waitForConfirms();
      const messages = await reach(3000);
      expect(messages.map(({ content }) => `${content}`)).toEqual(numbers(3000));
      expect(messages[2999].fields).toMatchObject({
        deliveryTag: 3000,
        exchange: "amq.topic",
        routingKey: `${queue}.é`,
      });
    });

    test("a method sees the publishes before it, and not those after", async () => {
      const client = await site.raw();
      const queue = await site.queue();
      const fields = { queue, exchange: "amq.direct", routingKey: queue };
      client.publish(queue, "before", fields);
      client.send(1, "queue.bind", { ...fields, noWait: true });
      client.publish(queue, "during", fields);
      client.send(1, "queue.unbind", fields);
      client.publish(queue, "after", fields);
      expect(await client.call(1, "queue.declare", { queue, passive: true })).toMatchObject({ messageCount: 1 });
      expect(await site.drain(queue)).toEqual(["during"]);
    });

    test("an unroutable mandatory message is returned, then acked", async () => {
      const client = await site.raw();
      await client.call(1, "confirm.select");
      client.publish("nowhere", "lost", { mandatory: true });
      expect(await client.next()).toMatchObject({ name: "basic.return", replyCode: 312, routingKey: "nowhere" });
      await client.next();
      expect(`${(await client.next()).payload}`).toBe("lost");
      expect(await client.next()).toMatchObject({ name: "basic.ack", deliveryTag: 1 });
    });

    test("a returned message keeps CC and loses BCC", async () => {
      const channel = await site.channel();
      channel.publish("", "nowhere", BODY, { mandatory: true, CC: "open", BCC: "blind" });
      const [returned] = await once(channel, "return");
      expect(returned.properties.headers).toEqual({ CC: ["open"] });
    });

    test("a full queue's refusal nacks that message alone", async () => {
      const channel = await site.channel();
      const full = await site.queue([], { maxLength: 1, arguments: { "x-overflow": "reject-publish" } });
      const roomy = await site.queue();
      const send = (queue) =>
        new Promise((resolve) => channel.sendToQueue(queue, BODY, {}, (error) => resolve(!error)));
      expect(await Promise.all([full, roomy, full, roomy].map(send))).toEqual([true, true, false, true]);
    });

    test("what follows a publish to a missing exchange has no effect, and what precedes it is confirmed", async () => {
      const client = await site.raw();
      const queue = await site.queue(["held"]);
      await client.call(1, "confirm.select");
      await client.call(1, "basic.get", { queue });
      client.publish(queue, "before");
      client.publish(queue, "bad", { exchange: "missing" });
      client.publish(queue, "after");
      client.send(1, "basic.ack", { deliveryTag: 1 });
      expect(await client.until("basic.ack")).toMatchObject({ deliveryTag: 1 });
      expect(await client.next()).toMatchObject({
        replyText: "NOT_FOUND - no exchange 'missing' in vhost '/'",
        classId: 60,
        methodId: 40,
      });
      expect(await site.drain(queue)).toEqual(["held*", "before"]);
    });

    test("an exchange declared or deleted through another gateway counts at once", async () => {
      const here = await site.channel();
      const there = await site.channel(await site.remoteGateway());
      const { exchange } = await there.assertExchange(randomUUID(), "fanout");
      here.publish(exchange, "", BODY);
      await here.waitForConfirms();
      await there.deleteExchange(exchange);
      here.publish(exchange, "", BODY);
      expect(await here.failure).toContain(`no exchange '${exchange}'`);
    });

    test.each([
      ["", { userId: "bob" }, "user_id property set to 'bob' but authenticated user was 'guest'"],
      ["", { expiration: "soon" }, "PRECONDITION_FAILED - invalid expiration 'soon'"],
      ["", { replyTo: "amq.rabbitmq.reply-to" }, "fast reply consumer does not exist"],
      ["amq.rabbitmq.trace", {}, "ACCESS_REFUSED - cannot publish to internal exchange"],
    ])("publishing to '%s' with %o closes the channel", async (exchange, properties, text) => {
      const channel = await site.channel();
      channel.publish(exchange, "key", BODY, properties);
      expect(await channel.failure).toContain(text);
    });

    test("a 1 MB body crosses between clients with 4 KiB and 128 KiB frames", async () => {
      const channels = [await site.channel({ frameMax: 4096 }), await site.channel({ frameMax: 131072 })];
      const body = randomBytes(1_000_000);
      for (const [from, to] of [channels, channels.toReversed()]) {
        const queue = await site.queue();
        from.sendToQueue(queue, body);
        const [message] = await (await consume(to, queue, { noAck: true })).reach(1);
        expect(message.content.equals(body)).toBe(true);
      }
    });

    test("large bodies of one size keep their own bytes while others come and go", async () => {
      const [publisher, consumer, queue] = [await site.channel(), await site.channel(), await site.queue()];
      const bodies = numbers(150).map((text) => Buffer.alloc(200_000, `${text},`));
      const { reach } = await consume(consumer, queue, { noAck: true });
      for (const [index, body] of bodies.entries()) {
        publisher.sendToQueue(queue, body, { messageId: String(index) });
        if (index % 10 === 9) await publisher.waitForConfirms();
      }
      const intact = ({ content, properties }) => content.equals(bodies[properties.messageId]);
      expect((await reach(150)).filter(intact)).toHaveLength(150);
    });

    test("properties arrive byte for byte, and header types survive dead-lettering", async () => {
      const client = await site.raw();
      const dead = await site.queue();
      const queue = await site.queue([], { deadLetterExchange: "", deadLetterRoutingKey: dead });
      const headers = new Map([
        ...tableFromPlain({ negative: -(2n ** 62n), at: new Date(1000), list: [1.5, null, Buffer.of(0xff)] }),
        ["signed", { type: "byte", value: -1 }],
        ["unsigned", { type: "unsignedbyte", value: 255 }],
      ]);
      const properties = encodeProperties({ headers, correlationId: "c", timestamp: 7n, userId: "guest" });
      const receive = async () => (await client.until("header")).payload.subarray(12);
      client.send(1, "basic.publish", { routingKey: queue }, { properties, body: BODY });
      await client.call(1, "basic.get", { queue });
      expect(await receive()).toEqual(properties);
      client.send(1, "basic.reject", { deliveryTag: 1 });
      await client.call(1, "basic.consume", { queue: dead });
      const after = decodeProperties(await receive()).headers;
      expect([...after].filter(([name]) => headers.has(name))).toEqual([...headers]);
    });

    test("a direct reply finds its caller through another gateway, until it cancels", async () => {
      const caller = await site.channel();
      const server = await site.channel(await site.remoteGateway());
      const queue = await site.queue();
      const replies = await consume(caller, "amq.rabbitmq.reply-to", { noAck: true });
      caller.sendToQueue(queue, BODY, { replyTo: "amq.rabbitmq.reply-to", correlationId: "7" });
      const [{ properties }] = await (await consume(server, queue)).reach(1);
      expect(await server.checkQueue(properties.replyTo)).toMatchObject({ messageCount: 0, consumerCount: 1 });
      server.sendToQueue(properties.replyTo, Buffer.from("answer"), { correlationId: properties.correlationId });
      const [reply] = await replies.reach(1);
      expect([`${reply.content}`, reply.properties.correlationId]).toEqual(["answer", "7"]);
      await caller.cancel(replies.consumerTag);
      caller.sendToQueue(queue, BODY, { replyTo: "amq.rabbitmq.reply-to" });
      expect(await caller.failure).toContain("fast reply consumer does not exist");
    });

    test("publishes and acks sent just before a channel closes have landed by close-ok", async () => {
      const channel = await channelOn(await site.connect(), "createChannel");
      const [from, to] = [await site.queue(numbers(200)), await site.queue()];
      for (const message of await (await consume(channel, from)).reach(200)) {
        channel.sendToQueue(to, message.content);
        channel.ack(message);
      }
      await channel.close();
      expect(await Promise.all([from, to].map(site.counts))).toEqual([
        { ready: 0, unacked: 0 },
        { ready: 200, unacked: 0 },
      ]);
    });
  });

  describe("transactions", () => {
    async function begin(bodies, options) {
      const client = await site.raw();
      const queue = await site.queue(bodies, options);
      await client.call(1, "tx.select");
      for (const _ of bodies) await client.call(1, "basic.get", { queue });
      return { client, queue };
    }

    test("publishes and acks take effect at the commit, and not after a rollback", async () => {
      const { client, queue } = await begin(["1", "2"]);
      const work = (body) => {
        client.publish(queue, body);
        client.send(1, "basic.ack", { deliveryTag: 2, multiple: true });
      };
      work("dropped");
      await client.call(1, "tx.rollback");
      work("kept");
      await client.call(1, "queue.declare", { queue, passive: true });
      expect(await site.counts(queue)).toEqual({ ready: 0, unacked: 2 });
      await client.call(1, "tx.commit");
      expect(await site.counts(queue)).toEqual({ ready: 1, unacked: 0 });
      expect(await site.drain(queue)).toEqual(["kept"]);
    });

    test("a commit whose publish is refused acks nothing", async () => {
      const { client, queue } = await begin(["work"]);
      const full = await site.queue(["x"], { maxLength: 1, arguments: { "x-overflow": "reject-publish" } });
      client.publish(full, "result");
      client.send(1, "basic.ack", { deliveryTag: 1 });
      await expect(client.call(1, "tx.commit")).rejects.toThrow("partial tx completion");
      expect(await site.drain(queue)).toEqual(["work*"]);
    });

    test("a bad message is refused before the commit, so none of the transaction is stored", async () => {
      const { client, queue } = await begin([]);
      client.publish(queue, "good");
      client.send(
        1,
        "basic.publish",
        { routingKey: queue },
        { properties: encodeProperties({ expiration: "x" }), body: BODY },
      );
      await expect(client.call(1, "tx.commit")).rejects.toThrow("invalid expiration");
      expect(await site.drain(queue)).toEqual([]);
    });
  });
}
