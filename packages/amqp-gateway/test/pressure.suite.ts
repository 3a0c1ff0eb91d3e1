import { once } from "node:events";
import { eventually } from "@warrenmq/testkit";
import { describe, expect, test } from "vitest";
import { channelOn, closure, consume, drop, label, numbers } from "./fixture.js";

export function pressureSuite(site) {
  const everyNode = (action) => Promise.all(site.redis.nodes.map(action));

  /** Runs `work` with Redis above its watermark. */
  async function whileFull(work) {
    const limit = (bytes) => everyNode((node) => node.command("CONFIG", "SET", "maxmemory", bytes));
    await everyNode(async (node) => {
      await node.command("SETRANGE", await ownKey(node), 30_000_000, "x");
      const { used_memory, mem_not_counted_for_evict } = await node.info("memory");
      await node.command("CONFIG", "SET", "maxmemory", Math.round((used_memory - mem_not_counted_for_evict) * 1.12));
    });
    try {
      await everyNode((node) => eventually(async () => !(await site.broker.redis.hasRoom(await ownKey(node), 1e9))));
      return await work();
    } finally {
      await everyNode(async (node) => node.command("DEL", await ownKey(node)));
      await limit(0);
    }
  }

  async function ownKey(node) {
    for (let index = 0; ; index++)
      if ((await site.redis.primaryOf(`ballast${index}`)) === node) return `ballast${index}`;
  }

  describe("under pressure", () => {
    test("a consumer that never reads takes a bounded share, and gets the rest in order when it does", async () => {
      const client = await site.raw();
      const queue = await site.queue();
      await client.call(1, "basic.consume", { queue, noAck: true });
      client.socket.pause();
      for (const body of numbers(1200)) site.observer.sendToQueue(queue, Buffer.from(body.padEnd(30_000)));
      await site.observer.waitForConfirms();
      expect((await site.counts(queue)).ready).toBeGreaterThan(400);
      client.socket.resume();
      for (const body of numbers(1200))
        expect((await client.until("body")).payload.toString("utf8", 0, 4).trim()).toBe(body);
    });

    test("a publisher that never waits is not read while Redis stalls, and loses nothing", async () => {
      const gateway = await site.addGateway({ limits: { maxPendingBytes: 100_000 } });
      const client = await site.raw(gateway);
      const queue = await site.queue();
      await everyNode((node) => node.pause());
      try {
        for (let count = 0; count < 100; count++) client.publish(queue, Buffer.alloc(10_000));
        client.send(2, "channel.open");
        // The broker probes a socket that it is not reading; had it read on, it would have opened the channel.
        expect((await client.next()).name).toBe("heartbeat");
      } finally {
        await everyNode((node) => node.resume());
      }
      expect(await client.call(1, "queue.delete", { queue })).toMatchObject({ messageCount: 100 });
    });

    test("with one of its queues out of reach, a publish is nacked, or closes a connection without confirms", async () => {
      const { port } = await site.addGateway({ limits: { publishTimeoutMs: 200 } });
      const [confirmed, unconfirmed] = [await site.raw({ port }), await site.raw({ port })];
      for (const queue of await Promise.all(numbers(40).map(() => site.queue()))) {
        await site.observer.bindQueue(queue, "amq.direct", "spread");
      }
      await confirmed.call(1, "confirm.select");
      const node = site.redis.nodes.at(-1);
      node.pause();
      try {
        for (const client of [confirmed, unconfirmed]) client.publish("spread", "body", { exchange: "amq.direct" });
        expect(await confirmed.next()).toMatchObject({ name: "basic.nack", deliveryTag: 1 });
        expect(await unconfirmed.next()).toMatchObject({ name: "connection.close", replyCode: 541 });
      } finally {
        node.resume();
      }
    });

    test("a full Redis blocks publishers, serves consumers, and forgets a blocked client that died", async () => {
      const { port } = await site.addGateway({ limits: { drainTimeoutMs: 50 } });
      const [patient, dying] = [await site.connect(), await site.connect({ port })];
      const [publisher, doomed] = [await channelOn(patient), await channelOn(dying)];
      const queue = await site.queue(["1"]);
      const unblocked = new Promise((resolve) => patient.on("unblocked", resolve));
      await doomed.get(queue);
      await whileFull(async () => {
        publisher.sendToQueue(queue, Buffer.from("2"));
        expect(await once(patient, "blocked")).toEqual(["low on memory"]);
        doomed.sendToQueue(await site.queue(), Buffer.from("never"));
        await once(dying, "blocked");
        drop(dying);
        await eventually(async () => (await site.admin.clients.connections()).every((row) => row.port !== port));
        expect(await site.drain(queue)).toEqual(["1*"]);
      });
      await unblocked;
      await publisher.waitForConfirms();
      expect(await site.drain(queue)).toEqual(["2"]);
    });

    test("closing the gateway confirms what it took, returns deliveries and frees exclusive queues", async () => {
      const gateway = await site.addGateway();
      const connection = await site.connect(gateway);
      const channel = await channelOn(connection);
      const [held, filled] = [await site.queue(["held"]), await site.queue()];
      const { queue: exclusive } = await channel.assertQueue("", { exclusive: true });
      await channel.get(held);
      let confirmed = 0;
      for (const body of numbers(5000))
        channel.sendToQueue(filled, Buffer.from(body), {}, (error) => error || confirmed++);
      await eventually(() => confirmed > 0, { intervalMs: 1 });
      const closed = closure(connection);
      await gateway.close();
      expect(await closed).toMatch(/320.*'shutdown'/);
      expect((await site.counts(filled)).ready).toBe(confirmed);
      expect(await site.drain(held)).toEqual(["held*"]);
      await expect((await site.channel()).checkQueue(exclusive)).rejects.toThrow("404");
    });

    test("a connection outlives a Redis restart: publishes wait, then go on in order", async () => {
      const channel = await site.channel();
      const queue = await site.queue();
      const { reach } = await consume(channel, queue);
      await everyNode((node) => node.kill());
      for (const body of numbers(50)) channel.sendToQueue(queue, Buffer.from(body));
      await everyNode((node) => node.restart());
      await channel.waitForConfirms();
      const messages = await reach(50);
      expect(messages.map((message) => label(message).replace("*", ""))).toEqual(numbers(50));
      channel.ackAll();
      await channel.checkQueue(queue);
      expect(await site.counts(queue)).toEqual({ ready: 0, unacked: 0 });
    });
  });
}
