import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { consume, label, numbers } from "../fixture.js";
import { BURSTS, LONG_MS } from "./tools.js";

const historyOf = ({ properties }) =>
  properties.headers["x-death"].map(({ queue, reason, count }) => [queue, reason, count]);
const to = (queue) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue });

export function deadLettersSuite(site, { send, publish, declare, exchange, bound, withDeadLetters, take, ready }) {
  test("a dead letter tells its story, and is routed by its old keys, blind ones too", async () => {
    const [source, graveyard, channel] = [await exchange("direct"), await exchange("direct"), await site.channel()];
    const queue = await declare({ "x-dead-letter-exchange": graveyard });
    await channel.bindQueue(queue, source, "to");
    const targets = [await bound(graveyard, "to"), await bound(graveyard, "cc"), await bound(graveyard, "bcc")];
    await publish(source, "to", ["1"], { CC: ["cc"], BCC: ["bcc"], expiration: `${LONG_MS}`, headers: { own: 1 } });
    channel.reject(await channel.get(queue), false);
    for (const target of targets) {
      const [{ fields, properties }] = await take(target, 1);
      expect(fields).toMatchObject({ exchange: graveyard, routingKey: "to", redelivered: false });
      expect(properties.expiration).toBeUndefined();
      const time = { "!": "timestamp", value: expect.closeTo(Date.now() / 1000, -2) };
      const death = { exchange: source, queue, reason: "rejected" };
      const summary = Object.entries(death).flatMap(([name, value]) => [
        [`x-first-death-${name}`, value],
        [`x-last-death-${name}`, value],
      ]);
      expect(properties.headers).toEqual({
        own: 1,
        CC: ["cc"],
        "x-death": [{ ...death, count: 1, time, "routing-keys": ["to", "cc"], "original-expiration": `${LONG_MS}` }],
        ...Object.fromEntries(summary),
      });
    }
  });

  test.each(BURSTS)("%i messages rejected at once are dead-lettered in order", async (count) => {
    const [{ queue, dead }, channel] = [await withDeadLetters({}, numbers(count)), await site.channel()];
    await (await consume(channel, queue)).reach(count);
    channel.nackAll(false);
    expect((await take(dead, count)).map(label)).toEqual(numbers(count));
    expect(await site.counts(queue)).toEqual({ ready: 0, unacked: 0 });
  });

  test("a cycle that includes a reject goes on, and counts its rounds", async () => {
    const [work, channel] = [randomUUID(), await site.channel()];
    const wait = await declare({ ...to(work), "x-message-ttl": 1 });
    await channel.assertQueue(work, { arguments: to(wait) });
    await send(work, ["1"]);
    for (let round = 0; round < 3; round++) channel.reject((await take(work, 1, channel))[0], false);
    const [message] = await take(work, 1);
    expect(historyOf(message)).toEqual([
      [wait, "expired", 3],
      [work, "rejected", 3],
    ]);
    expect(message.properties.headers).toMatchObject({ "x-first-death-queue": work, "x-last-death-queue": wait });
  });

  test("a cycle of expiries alone drops the message, though other queues still get it", async () => {
    const graveyard = await exchange("fanout");
    const [queue, witness] = [
      await declare({ "x-dead-letter-exchange": graveyard, "x-message-ttl": 0 }),
      await bound(graveyard),
    ];
    await site.observer.bindQueue(queue, graveyard, "");
    for (const body of numbers(3)) {
      await send(queue, [body]);
      expect((await take(witness, 1)).map(label)).toEqual([body]);
    }
    expect([await ready(queue), await ready(witness)]).toEqual([0, 0]);
  });

  test("a history that a client republishes starts again at 1, and is never taken for a cycle", async () => {
    const { queue, dead } = await withDeadLetters({ "x-message-ttl": 0 });
    const claimed = [dead, queue].map((name) => ({ queue: name, reason: "expired", count: 5 }));
    await send(queue, ["1"], { headers: { "x-death": claimed } });
    expect(historyOf((await take(dead, 1))[0])).toEqual([[queue, "expired", 1]]);
  });

  test("a missing dead-letter exchange drops the message and holds nothing up", async () => {
    const graveyard = randomUUID();
    const [queue, channel] = [await declare({ "x-dead-letter-exchange": graveyard }, numbers(2)), await site.channel()];
    channel.reject(await channel.get(queue), false);
    await channel.assertExchange(graveyard, "fanout");
    const dead = await bound(graveyard);
    const { messages } = await consume(channel, dead);
    channel.reject(await channel.get(queue), false);
    await expect.poll(() => messages.map(label).at(-1), { timeout: 5000 }).toBe("2");
    expect(await site.counts(queue)).toEqual({ ready: 0, unacked: 0 });
  });
}
