import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "@warrenmq/testkit";
import { expect, test } from "vitest";
import { consume, label, numbers } from "../fixture.js";
import { BURSTS, LONG_MS, roundTrip } from "./tools.js";

const SIXTY_DAYS_MS = 60 * 86_400_000;

export function timersSuite(site, { send, declare, exchange, withDeadLetters, take, ready, exists }) {
  test.each(BURSTS)("a queue's TTL expires %i messages in order, with nobody looking", async (count) => {
    const { dead } = await withDeadLetters({ "x-message-ttl": 30 }, numbers(count));
    expect((await take(dead, count)).map(label)).toEqual(numbers(count));
  });

  test("messages with the same TTL of their own expire in order", async () => {
    const { queue, dead } = await withDeadLetters();
    await send(queue, numbers(150), { expiration: "30" });
    const { reach } = await consume(await site.channel(), dead);
    expect((await reach(150)).map(label)).toEqual(numbers(150));
  });

  test("a message expires on time behind longer-lived ones, also past 32 bits", async () => {
    const { queue, dead } = await withDeadLetters({ "x-message-ttl": SIXTY_DAYS_MS }, ["plain"]);
    await send(queue, ["long"], { expiration: String(SIXTY_DAYS_MS) });
    await send(queue, ["short"], { expiration: "30" });
    expect((await take(dead, 1)).map(label)).toEqual(["short"]);
    expect(await site.drain(queue)).toEqual(["plain", "long"]);
  });

  test("expiry goes on after the message ahead was taken", async () => {
    const { queue, dead } = await withDeadLetters({}, ["plain"]);
    await send(queue, ["timed"], { expiration: "100" });
    await take(queue, 1);
    expect((await take(dead, 1)).map(label)).toEqual(["timed"]);
  });

  test.each([
    ["queue", { "x-message-ttl": 0 }, {}],
    ["message", {}, { expiration: "0" }],
  ])("a %s TTL of 0 delivers only to a consumer with room", async (_, table, options) => {
    const [{ queue, dead }, channel] = [await withDeadLetters(table), await site.channel()];
    await channel.prefetch(2);
    const { reach } = await consume(channel, queue);
    await send(queue, numbers(10), options);
    expect((await take(dead, 8)).map(label)).toEqual(numbers(10).slice(2));
    expect((await reach(2)).map(label)).toEqual(["1", "2"]);
  });

  test("a held message does not expire, and a requeue keeps its deadline", async () => {
    const [{ queue, dead }, channel] = [await withDeadLetters({ "x-message-ttl": 30 }), await site.channel()];
    await channel.prefetch(1);
    const { messages } = await consume(channel, queue);
    await send(queue, ["held", "waiting"]);
    expect((await take(dead, 1)).map(label)).toEqual(["waiting"]);
    channel.nack(messages[0]);
    expect((await take(dead, 1)).map(label)).toEqual(["held"]);
    expect(messages).toHaveLength(1);
  });

  test("a backlog that expires all at once is dead-lettered whole, in order", async () => {
    const { dead } = await withDeadLetters({ "x-message-ttl": 50 }, numbers(2000));
    const { reach } = await consume(await site.channel(), dead, { noAck: true });
    expect((await reach(2000)).map(label)).toEqual(numbers(2000));
  });

  test("mixed delays fire in their own time, and one of sixty days waits", async () => {
    const queue = await site.queue();
    const { reach } = await consume(await site.channel(), queue);
    const startedAt = performance.now();
    await Promise.all([SIXTY_DAYS_MS, 400, 40].map((ms) => send(queue, [`${ms}`], { headers: { "x-delay": ms } })));
    expect((await reach(2)).map(label)).toEqual(["40", "400"]);
    expect(performance.now() - startedAt).toBeGreaterThan(398);
    expect(await site.observer.purgeQueue(queue)).toEqual({ messageCount: 1 });
  });

  test("an unused queue expires though it is published to, and takes its bindings along", async () => {
    const source = await exchange("fanout", { autoDelete: true });
    const [queue, channel] = [await declare({ "x-expires": 500 }), await site.channel()];
    await channel.bindQueue(queue, source, "");
    let isReturned = false;
    channel.once("return", () => (isReturned = true));
    await eventually(() => channel.publish("", queue, Buffer.from("1"), { mandatory: true }) && isReturned);
    await eventually(async () => !(await exists("Exchange", source)));
    expect(await exists("Queue", queue)).toBe(false);
  });

  test("a consumer keeps a queue from expiring, and redeclaring renews it", async () => {
    const table = { "x-expires": 600 };
    const [consumed, channel] = [await declare(table), await site.channel()];
    const { consumerTag } = await consume(channel, consumed);
    const [renewed, idle] = [await declare(table, ["1"]), await declare(table)];
    const isListed = async (name) => (await site.admin.topology.queueDefinitions("/")).some((row) => row.name === name);
    await eventually(async () => {
      await channel.assertQueue(renewed, { arguments: table });
      return !(await isListed(idle));
    });
    expect([await ready(renewed), await ready(consumed)]).toEqual([1, 0]);
    await channel.cancel(consumerTag);
    await eventually(async () => !(await isListed(consumed)));
  });

  test("a slow consumer keeps its message while another is idle", async () => {
    const [queue, slow] = [await declare({ "x-message-ttl": LONG_MS }, ["1"]), await site.channel()];
    const [held] = await (await consume(slow, queue)).reach(1);
    const idle = await consume(await site.channel({ port: (await site.remoteGateway()).port }), queue);
    // Longer than it takes to find that a process has died.
    await sleep(2500);
    slow.ack(held);
    await roundTrip(slow);
    expect([idle.messages, await site.counts(queue)]).toEqual([[], { ready: 0, unacked: 0 }]);
  });

  test("the consumer timeout covers basic.get", async () => {
    const [queue, channel] = [await declare({ "x-consumer-timeout": 50 }, ["1"]), await site.channel()];
    await channel.get(queue);
    expect(await channel.failure).toMatch(/406.*delivery acknowledgement on channel 1 timed out/);
    expect((await take(queue, 1)).map(label)).toEqual(["1*"]);
  }, 8000);
}
