import { randomUUID } from "node:crypto";
import { eventually } from "@warrenmq/testkit";
import { describe, expect, test } from "vitest";
import { channelOn, consume, drop, label, numbers } from "./fixture.js";

export function consumingSuite(site) {
  const settled = (queue, counts) => eventually(async () => expect(await site.counts(queue)).toEqual(counts));

  describe("consuming", () => {
    test("multiple acks and nacks cover what is outstanding up to their tag", async () => {
      const channel = await site.channel();
      const queue = await site.queue(numbers(6));
      const { reach, consumerTag } = await consume(channel, queue);
      const messages = await reach(6);
      await channel.cancel(consumerTag);
      channel.ack(messages[1]);
      channel.nack(messages[2], true, true);
      channel.ack(messages[4], true);
      await channel.checkQueue(queue);
      expect(await site.drain(queue)).toEqual(["1*", "3*"]);
      channel.ack(messages[4]);
      expect(await channel.failure).toContain("unknown delivery tag 5");
      expect(await site.drain(queue)).toEqual(["6*"]);
    });

    test("a cancel requeues nothing, and a new consumer has a prefetch of its own", async () => {
      const channel = await site.channel();
      const queue = await site.queue(numbers(200));
      await channel.prefetch(10);
      const first = await consume(channel, queue);
      await first.reach(10);
      await channel.cancel(first.consumerTag);
      await channel.prefetch(100);
      await (await consume(channel, queue)).reach(100);
      expect(await site.counts(queue)).toEqual({ ready: 90, unacked: 110 });
      channel.ack(first.messages[9], true);
      await settled(queue, { ready: 90, unacked: 100 });
    });

    test("a cancel during a heavy flow delivers nothing after cancel-ok and strands nothing", async () => {
      const client = await site.raw();
      const queue = await site.queue(numbers(8000).map((body) => body.padEnd(1000)));
      await client.call(1, "basic.consume", { queue, consumerTag: "c", noAck: true });
      client.send(1, "basic.cancel", { consumerTag: "c" });
      let delivered = 0;
      for (let event = await client.next(); event.name !== "basic.cancel-ok"; event = await client.next())
        if (event.name === "body") delivered++;
      client.send(1, "basic.get", { queue });
      expect(await client.next()).toMatchObject({
        name: "basic.get-ok",
        redelivered: false,
        messageCount: 7999 - delivered,
      });
      expect(`${(await client.until("body")).payload}`.trim()).toBe(`${delivered + 1}`);
      await site.observer.deleteQueue(queue);
    });

    test("a dropped socket returns its deliveries to their places, flagged", async () => {
      const connection = await site.connect();
      const channel = await channelOn(connection);
      const queue = await site.queue(numbers(4));
      await channel.get(queue);
      await channel.prefetch(2);
      await (await consume(channel, queue)).reach(2);
      drop(connection);
      await settled(queue, { ready: 4, unacked: 0 });
      expect(await site.drain(queue)).toEqual(["1*", "2*", "3*", "4"]);
    });

    test("recover redelivers under new tags, and a quorum queue counts it", async () => {
      const channel = await site.channel();
      const { reach } = await consume(channel, await site.queue(["1"], { arguments: { "x-queue-type": "quorum" } }));
      await reach(1);
      await channel.recover();
      const seen = (await reach(2)).map((each) => [
        label(each),
        each.fields.deliveryTag,
        each.properties.headers["x-delivery-count"],
      ]);
      expect(seen).toEqual([
        ["1", 1, undefined],
        ["1*", 2, 1],
      ]);
    });

    test("deleting a queue cancels its consumers, whose acks are then ignored", async () => {
      const channel = await site.channel();
      const queue = await site.queue(["1"]);
      const { reach } = await consume(channel, queue);
      const [message] = await reach(1);
      await site.observer.deleteQueue(queue);
      expect((await reach(2))[1]).toBeNull();
      channel.ack(message);
      await channel.checkExchange("amq.direct");
    });

    test("basic.get follows a name from one queue to its successor, over many queues", async () => {
      const channel = await site.channel();
      const queue = await site.queue(["old"]);
      await channel.get(queue);
      await site.observer.deleteQueue(queue);
      await channel.assertQueue(queue);
      channel.sendToQueue(queue, Buffer.from("new"));
      const message = await channel.get(queue);
      for (let count = 0; count < 40; count++) expect(await channel.get(await site.queue())).toBe(false);
      channel.ack(message);
      await channel.close();
      expect([label(message), await site.counts(queue)]).toEqual(["new", { ready: 0, unacked: 0 }]);
    });

    test.each([
      ["basic.consume", consume],
      ["basic.get", (channel, queue) => channel.get(queue)],
    ])("holding a delivery from %s past the consumer timeout closes the channel", async (_, take) => {
      const channel = await site.channel();
      const queue = await site.queue(["slow"], { arguments: { "x-consumer-timeout": 100 } });
      await take(channel, queue);
      expect(await channel.failure).toContain(
        "delivery acknowledgement on channel 1 timed out. Timeout value used: 100 ms",
      );
      expect(await site.drain(queue)).toEqual(["slow*"]);
    });
  });

  describe("prefetch", () => {
    test.each([
      ["py-amqp", 3],
      ["any other client", 2],
    ])("after %s raises it from 2 to 3, a running consumer holds %i", async (product, held) => {
      const channel = await site.channel({ socket: { clientProperties: { product } } });
      const queue = await site.queue(numbers(5));
      await channel.prefetch(2);
      const [first] = await (await consume(channel, queue)).reach(2);
      await channel.prefetch(3);
      channel.ack(first);
      await channel.checkQueue(queue);
      expect(await site.counts(queue)).toEqual({ ready: 4 - held, unacked: held });
    });

    test("a channel-wide limit is exact, live and keeps nothing back from others", async () => {
      const channel = await site.channel();
      const queues = [await site.queue(), await site.queue()];
      await channel.prefetch(3, true);
      const consumers = [await consume(channel, queues[0]), await consume(channel, queues[1])];
      for (const body of numbers(10)) for (const queue of queues) site.observer.sendToQueue(queue, Buffer.from(body));
      await site.observer.waitForConfirms();
      for (const limit of [3, 5]) {
        await channel.prefetch(limit, true);
        await eventually(async () => {
          const [one, other] = await Promise.all(queues.map(site.counts));
          expect([one.unacked + other.unacked, consumers.flatMap(({ messages }) => messages).length]).toEqual([
            limit,
            limit,
          ]);
        });
      }
    });

    test("a no-ack consumer waits while the channel-wide limit is used up, and uses none of it", async () => {
      const channel = await site.channel();
      await channel.prefetch(1, true);
      const [held] = await (await consume(channel, await site.queue(["held"]))).reach(1);
      const queue = await site.queue(numbers(5));
      const { messages, reach } = await consume(channel, queue, { noAck: true });
      await channel.checkQueue(queue);
      expect([messages.length, (await site.counts(queue)).ready]).toEqual([0, 5]);
      channel.ack(held);
      expect((await reach(5)).map(label)).toEqual(numbers(5));
    });

    test("under a channel-wide limit, busy queues all get turns and each keeps its order", async () => {
      const channel = await site.channel();
      const queues = [await site.queue(numbers(20)), await site.queue(numbers(20)), await site.queue(numbers(20))];
      const seen = [];
      await channel.prefetch(1, true);
      for (const queue of queues) await channel.consume(queue, (message) => seen.push(message));
      for (let count = 1; count <= 60; count++) {
        await eventually(() => seen.length >= count, { intervalMs: 1 });
        expect(seen).toHaveLength(count);
        channel.ack(seen[count - 1]);
      }
      const from = (queue, messages) => messages.filter(({ fields }) => fields.routingKey === queue).map(label);
      for (const queue of queues) {
        expect(from(queue, seen)).toEqual(numbers(20));
        expect(from(queue, seen.slice(0, 20)).length).toBeGreaterThan(2);
      }
    });
  });

  describe("declaring", () => {
    test("a transient shared queue is accepted, and only arguments that matter must match", async () => {
      const channel = await site.channel();
      const declare = (changes) =>
        channel.assertQueue(queue, { durable: false, arguments: { "x-message-ttl": 1000, ...changes } });
      const queue = randomUUID();
      await declare({ "x-consumer-timeout": 60_000 });
      await declare({ "x-consumer-timeout": 90_000, custom: 1 });
      await expect(declare({ "x-message-ttl": 2000 })).rejects.toThrow(/406.*inequivalent arg 'x-message-ttl'/);
    });

    test("an empty name means the queue declared last", async () => {
      const channel = await site.channel();
      const { queue } = await channel.assertQueue("", { exclusive: true });
      await channel.bindQueue("", "amq.direct", "");
      channel.publish("amq.direct", queue, Buffer.from("routed"));
      expect(label(await channel.get(""))).toBe("routed");
      await expect((await site.channel()).purgeQueue("")).rejects.toThrow("no previously declared queue");
    });

    test.each([
      ["closes", (connection) => connection.close(), (attempt) => attempt()],
      ["is dropped", drop, eventually],
    ])("an exclusive queue is locked until its connection %s", async (_, end, when) => {
      const other = await site.remoteGateway();
      const queue = randomUUID();
      const claim = async (connection) => (await channelOn(connection)).assertQueue(queue, { exclusive: true });
      const [owner, successor] = [await site.connect(), await site.connect(other)];
      await claim(owner);
      await expect(claim(successor)).rejects.toThrow("405");
      await end(owner);
      await when(() => claim(successor));
    });
  });
}
