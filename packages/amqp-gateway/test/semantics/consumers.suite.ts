import { expect, test } from "vitest";
import { consume, label, numbers } from "../fixture.js";
import { BURSTS, QUORUM, roundTrip } from "./tools.js";

const SINGLE_ACTIVE = { "x-single-active-consumer": true };

export function consumersSuite(site, { send, declare, ready, take }) {
  async function consumer(queue, prefetch, options = {}, login = {}) {
    const channel = await site.channel(login);
    await channel.prefetch(prefetch);
    return { channel, ...(await consume(channel, queue, options)) };
  }

  test.each(BURSTS)("with a prefetch of 1, a requeued message comes next of %i", async (count) => {
    const { channel, reach } = await consumer(await site.queue(numbers(count)), 1);
    channel.nack((await reach(1))[0]);
    channel.ack((await reach(2))[1]);
    expect((await reach(3)).map(label)).toEqual(["1", "1*", "2"]);
  });

  test("consumers take turns, across gateways and within a burst", async () => {
    const queue = await site.queue();
    const { port } = await site.remoteGateway();
    const both = [await consumer(queue, 0), await consumer(queue, 0, {}, { port })];
    await send(queue, numbers(20));
    for (const [turn, { reach }] of both.entries()) {
      expect((await reach(10)).map(label)).toEqual(numbers(20).filter((_, index) => index % 2 === turn));
    }
  });

  test("a basic.get that was held when a channel-wide limit was set takes none of it", async () => {
    const [queue, channel] = [await site.queue(numbers(3)), await site.channel()];
    const [got] = await take(queue, 1, channel);
    await channel.prefetch(1, true);
    channel.reject(got, false);
    expect((await (await consume(channel, queue)).reach(1)).map(label)).toEqual(["2"]);
  });

  test("a no-ack consumer keeps a burst from overflowing a quorum queue, whatever its prefetch", async () => {
    const queue = await declare({ ...QUORUM, "x-max-length": 1 });
    const { reach } = await consumer(queue, 3, { noAck: true });
    await send(queue, numbers(10));
    expect((await reach(10)).map(label)).toEqual(numbers(10));
  });

  test("a consumer of higher priority is filled first", async () => {
    const queue = await site.queue();
    const [low, high] = [await consumer(queue, 0, { priority: -1 }), await consumer(queue, 2, { priority: 5 })];
    await send(queue, numbers(3));
    high.channel.ack((await high.reach(2))[0]);
    await roundTrip(high.channel);
    await send(queue, ["4", "5"]);
    expect((await high.reach(3)).map(label)).toEqual(["1", "2", "4"]);
    expect((await low.reach(2)).map(label)).toEqual(["3", "5"]);
  });

  test("prefetch is fixed when a consumer starts, and no-ack consumers and basic.get ignore it", async () => {
    const queue = await site.queue(numbers(10));
    const { channel } = await consumer(queue, 2);
    await channel.prefetch(3);
    await take(queue, 4, channel);
    expect(await site.counts(queue)).toEqual({ ready: 4, unacked: 6 });
    const { reach } = await consume(channel, queue, { noAck: true });
    expect((await reach(4)).map(label)).toEqual(numbers(10).slice(6));
  });

  test("an exclusive consumer tolerates no other, before or after it", async () => {
    const queue = await site.queue();
    const shared = await consumer(queue, 0);
    await expect(consumer(queue, 0, { exclusive: true })).rejects.toThrow(/403.*in exclusive use/);
    await shared.channel.close();
    const sole = await consumer(queue, 0, { exclusive: true });
    await expect(consumer(queue, 0)).rejects.toThrow(/403.*in exclusive use/);
    await sole.channel.cancel(sole.consumerTag);
    await consumer(queue, 0);
  });

  test("a single-active queue refuses an exclusive consumer", async () => {
    await expect(consumer(await declare(SINGLE_ACTIVE), 0, { exclusive: true })).rejects.toThrow(/in exclusive use/);
  });

  test("a single-active queue counts those who wait, and hands over on cancel", async () => {
    const queue = await declare(SINGLE_ACTIVE);
    const [first, second] = [await consumer(queue, 1), await consumer(queue, 0)];
    await send(queue, numbers(3));
    expect(await site.observer.checkQueue(queue)).toMatchObject({ messageCount: 2, consumerCount: 2 });
    await first.channel.cancel(first.consumerTag);
    expect((await second.reach(2)).map(label)).toEqual(["2", "3"]);
  });

  test("on a quorum queue, a single active consumer of higher priority takes over after the last ack", async () => {
    const queue = await declare({ ...QUORUM, ...SINGLE_ACTIVE }, numbers(3));
    const low = await consumer(queue, 1);
    const [held] = await low.reach(1);
    const high = await consumer(queue, 0, { priority: 5 });
    expect(await site.counts(queue)).toEqual({ ready: 2, unacked: 1 });
    low.channel.ack(held);
    expect((await high.reach(2)).map(label)).toEqual(["2", "3"]);
  });

  test.each(BURSTS)("when the active consumer's channel closes, the next gets all %i in order", async (count) => {
    const queue = await declare(SINGLE_ACTIVE, numbers(count));
    const [first, second] = [await consumer(queue, 2), await consumer(queue, 0)];
    await first.reach(2);
    await first.channel.close();
    expect((await second.reach(count)).map(label)).toEqual(["1*", "2*", ...numbers(count).slice(2)]);
  });

  test("a cancelled consumer's deliveries can still be requeued", async () => {
    const queue = await site.queue(numbers(3));
    const { channel, consumerTag, reach } = await consumer(queue, 2);
    const [, second] = await reach(2);
    await channel.cancel(consumerTag);
    expect(await ready(queue)).toBe(1);
    channel.nack(second, true);
    await roundTrip(channel);
    expect(await site.drain(queue)).toEqual(["1*", "2*", "3"]);
  });

  test("the nowait forms act in order and get no answer", async () => {
    const client = await site.raw();
    const [queue, exchange, noWait] = ["nowait", "nowait", true];
    client.send(1, "confirm.select", { noWait });
    client.send(1, "exchange.declare", { exchange, type: "fanout", noWait });
    client.send(1, "exchange.bind", { destination: exchange, source: "amq.fanout", noWait });
    client.send(1, "queue.declare", { queue, noWait });
    client.send(1, "queue.bind", { queue, exchange, noWait });
    client.send(1, "basic.consume", { queue, consumerTag: "tag", noWait });
    client.send(1, "basic.cancel", { consumerTag: "tag", noWait });
    client.publish("", "1", { exchange: "amq.fanout" });
    client.send(1, "queue.declare", { queue, passive: true });
    expect(await client.next()).toMatchObject({ name: "basic.ack" });
    expect(await client.next()).toMatchObject({ name: "queue.declare-ok", messageCount: 1, consumerCount: 0 });
    client.send(1, "queue.purge", { queue, noWait });
    client.send(1, "queue.delete", { queue, ifEmpty: true, noWait });
    client.send(1, "exchange.delete", { exchange, ifUnused: true, noWait });
    client.send(1, "exchange.declare", { exchange, passive: true });
    expect(await client.next()).toMatchObject({ name: "channel.close", replyCode: 404 });
  });
}
