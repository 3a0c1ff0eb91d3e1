import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { consume, label, numbers } from "../fixture.js";
import { BURSTS, QUORUM, roundTrip } from "./tools.js";

const reasonOf = (message) => `${label(message)} ${message.properties.headers["x-first-death-reason"]}`;

export function queuesSuite(site, { send, publish, declare, exchange, bound, withDeadLetters, take, ready, exists }) {
  test.each(BURSTS)("requeued messages return to their places among %i, flagged", async (count) => {
    const [queue, channel] = [await site.queue(numbers(count)), await site.channel()];
    await send(queue, ["single"]);
    const held = await take(queue, 4, channel);
    for (const index of [2, 0]) channel.nack(held[index]);
    channel.ack(held[3]);
    await channel.close();
    expect(await site.drain(queue)).toEqual(["1*", "2*", "3*", ...numbers(count).slice(4), "single"]);
  });

  test("requeued bursts and single messages keep one order", async () => {
    const [queue, channel] = [await site.queue(), await site.channel()];
    const bodies = numbers(44);
    for (const [from, to] of [
      [0, 1],
      [1, 21],
      [21, 23],
      [23, 43],
      [43, 44],
    ])
      await send(queue, bodies.slice(from, to));
    const { reach } = await consume(channel, queue);
    await reach(44);
    await channel.close();
    expect(await site.drain(queue)).toEqual(bodies.map((body) => `${body}*`));
  });

  test.each(BURSTS)("counts, purge and if-empty see only the ready ones of %i messages", async (count) => {
    const [queue, channel] = [await site.queue(numbers(count)), await site.channel()];
    const [first] = await take(queue, 2, channel);
    expect(await site.counts(queue)).toEqual({ ready: count - 2, unacked: 2 });
    expect(await channel.purgeQueue(queue)).toEqual({ messageCount: count - 2 });
    await send(queue, ["later"]);
    channel.nack(first);
    await roundTrip(channel);
    expect(await site.counts(queue)).toEqual({ ready: 2, unacked: 1 });
    expect(await site.drain(queue)).toEqual(["1*", "later"]);
    expect(await channel.deleteQueue(queue, { ifEmpty: true })).toEqual({ messageCount: 0 });
  });

  test.each(BURSTS)("drop-head acks all %i and dead-letters the oldest", async (count) => {
    const { queue, dead } = await withDeadLetters({ "x-max-length": 2 });
    expect(await send(queue, numbers(count))).not.toContain("nack");
    expect((await take(dead, count - 2)).map(reasonOf)).toEqual(numbers(count - 2).map((body) => `${body} maxlen`));
    expect(await site.drain(queue)).toEqual(numbers(count).slice(-2));
  });

  test.each(BURSTS)("reject-publish nacks those of %i that do not fit, with no dead letter", async (count) => {
    const { queue, dead } = await withDeadLetters({ "x-max-length": 2, "x-overflow": "reject-publish" });
    expect(await send(queue, numbers(count))).toEqual(["ack", "ack", ...Array(count - 2).fill("nack")]);
    const channel = await site.channel();
    channel.reject(await channel.get(queue), false);
    expect((await take(dead, 1)).map(reasonOf)).toEqual(["1 rejected"]);
    expect(await site.drain(queue)).toEqual(["2"]);
  });

  test("reject-publish-dlx nacks the new message and dead-letters it", async () => {
    const { queue, dead } = await withDeadLetters({ "x-max-length": 1, "x-overflow": "reject-publish-dlx" });
    expect(await send(queue, numbers(2))).toEqual(["ack", "nack"]);
    expect((await take(dead, 1)).map(reasonOf)).toEqual(["2 maxlen"]);
    expect(await site.drain(queue)).toEqual(["1"]);
  });

  test("one full queue nacks a message that the others keep", async () => {
    const source = await exchange("fanout");
    const [roomy, full] = [await bound(source), await declare({ "x-max-length": 0, "x-overflow": "reject-publish" })];
    await site.observer.bindQueue(full, source, "");
    expect(await publish(source, "", ["1"])).toEqual(["nack"]);
    expect(await site.drain(roomy)).toEqual(["1"]);
  });

  test("a byte limit counts the bodies of ready messages, and a requeue can overflow it", async () => {
    const { queue, dead } = await withDeadLetters({ "x-max-length-bytes": 6 }, ["aaa"]);
    const channel = await site.channel();
    const held = await channel.get(queue);
    await send(queue, ["bbb", "ccc"], { headers: { padding: "x".repeat(100) } });
    expect(await ready(queue)).toBe(2);
    channel.nack(held);
    expect((await take(dead, 1)).map(reasonOf)).toEqual(["aaa maxlen"]);
    expect(await site.drain(queue)).toEqual(["bbb", "ccc"]);
  });

  test("a consumer with room takes a burst before the length limit sees it", async () => {
    const queue = await declare({ "x-max-length": 1, "x-overflow": "reject-publish" });
    const { reach } = await consume(await site.channel(), queue);
    expect(await send(queue, numbers(40))).not.toContain("nack");
    expect((await reach(40)).map(label)).toEqual(numbers(40));
  });

  test.each(["drop-head", "reject-publish"])("a TTL of 0 empties the queue before %s applies", async (overflow) => {
    const { queue, dead } = await withDeadLetters({ "x-message-ttl": 0, "x-max-length": 2, "x-overflow": overflow });
    expect(await send(queue, numbers(5))).not.toContain("nack");
    expect((await take(dead, 5)).map(reasonOf)).toEqual(numbers(5).map((body) => `${body} expired`));
  });

  test.each([
    [{ "x-max-priority": 3 }, ["3", "9", "1", "none", "0"]],
    [{}, ["none", "3", "1", "9", "0"]],
    [QUORUM, ["9", "none", "3", "1", "0"]],
  ])("a queue with %j serves priorities as %j", async (table, order) => {
    const queue = await declare(table);
    for (const priority of [undefined, 3, 1, 9, 0]) await send(queue, [`${priority ?? "none"}`], { priority });
    const taken = await take(queue, 5);
    expect(taken.map(label)).toEqual(order);
    expect(taken.map(({ properties }) => `${properties.priority ?? "none"}`)).toEqual(order);
  });

  test("a requeued message stays behind those of higher priority", async () => {
    const [queue, channel] = [await declare({ "x-max-priority": 2 }, numbers(10)), await site.channel()];
    await channel.get(queue);
    await send(queue, ["urgent"], { priority: 1 });
    await channel.close();
    expect((await take(queue, 3)).map(label)).toEqual(["urgent", "1*", "2"]);
  });

  test.each([
    [{ "x-delivery-limit": 2 }, 3],
    [{}, 21],
  ])("a quorum queue with %j dead-letters after %i deliveries", async (table, deliveries) => {
    const { queue, dead } = await withDeadLetters({ ...QUORUM, ...table }, ["1"]);
    const [channel, counts] = [await site.channel(), []];
    await channel.consume(queue, (message) => {
      counts.push(message.properties.headers["x-delivery-count"]);
      channel.nack(message);
    });
    expect((await take(dead, 1)).map(reasonOf)).toEqual(["1 delivery_limit"]);
    expect(counts).toEqual([undefined, ...numbers(deliveries - 1).map(Number)]);
  });

  test("an auto-delete queue goes with its last consumer, and basic.get is none", async () => {
    const [queue, getter, channel] = [
      await site.queue(["1"], { autoDelete: true }),
      await site.channel(),
      await site.channel(),
    ];
    await getter.get(queue);
    await getter.close();
    const [first, second] = [await consume(channel, queue), await consume(channel, queue)];
    await channel.cancel(first.consumerTag);
    expect(await exists("Queue", queue)).toBe(true);
    await channel.cancel(second.consumerTag);
    expect(await exists("Queue", queue)).toBe(false);
  });

  test("a redeclare may change an exclusive queue's durability, and arguments of the other queue type", async () => {
    const [queue, channel] = [randomUUID(), await site.channel()];
    await channel.assertQueue(queue, { exclusive: true, durable: true });
    const changed = { exclusive: true, durable: false, arguments: { "x-delivery-limit": 1 } };
    expect(await channel.assertQueue(queue, changed)).toMatchObject({ queue });
  });

  test.each(["x-message-ttl", "x-expires"])("%s beyond ten years is refused", async (name) => {
    const declaring = (await site.channel()).assertQueue(randomUUID(), { arguments: { [name]: 2 ** 40 } });
    await expect(declaring).rejects.toThrow(`invalid arg '${name}'`);
  });
}
