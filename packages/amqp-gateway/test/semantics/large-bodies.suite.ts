import { randomBytes } from "node:crypto";
import { afterEach, expect, test } from "vitest";
import { consume } from "../fixture.js";
import { LONG_MS, roundTrip } from "./tools.js";

// Each is past the 6 KiB from which a body is stored apart from its message.
const [ONE, TWO] = [randomBytes(32_769), randomBytes(200_000)];

const nameOf = ({ content }) =>
  (content.equals(ONE) && "one") || (content.equals(TWO) && "two") || `${content}`.slice(0, 9);

export function largeBodiesSuite(site, { send, publish, declare, exchange, bound, withDeadLetters, take }) {
  async function keys(...patterns) {
    const nodes = await site.redis.primaries();
    return (await Promise.all(nodes.flatMap((node) => patterns.map((glob) => node.command("KEYS", glob))))).flat();
  }
  const bodyKeys = () => keys("*:body:*", "*:bodies", "*:staged:*", "*:outbox:*");
  const names = async (queue, count) => (await take(queue, count)).map(nameOf);

  afterEach(() => expect.poll(bodyKeys, { timeout: 5000 }).toEqual([]));

  test("keep their place among small ones, through a requeue and a closed channel", async () => {
    const [queue, channel] = [await site.queue([ONE, "small", TWO]), await site.channel()];
    expect(await bodyKeys()).toHaveLength(3);
    const { reach } = await consume(channel, queue);
    channel.nack((await reach(3))[0]);
    expect((await reach(4)).map(nameOf)).toEqual(["one", "small", "two", "one"]);
    await channel.close();
    expect(await names(queue, 3)).toEqual(["one", "small", "two"]);
  });

  test("each keep their own bytes while later ones use the memory of earlier ones", async () => {
    const queue = await declare({});
    const bodies = Array.from({ length: 48 }, (_, index) => randomBytes(index % 2 ? 70_000 : 300_000));
    for (let first = 0; first < bodies.length; first += 12) await send(queue, bodies.slice(first, first + 12));
    const taken = await take(queue, bodies.length);
    expect(taken.map(({ content }) => bodies.findIndex((body) => body.equals(content)))).toEqual([...bodies.keys()]);
  });

  test("are dead-lettered when rejected, or else dropped", async () => {
    const [{ queue, dead }, channel] = [await withDeadLetters({}, [ONE, TWO]), await site.channel()];
    await take(queue, 2, channel);
    await take(await site.queue([ONE]), 1, channel);
    channel.nackAll(false);
    expect(await names(dead, 2)).toEqual(["one", "two"]);
  });

  test.each([
    ["a queue's TTL", { "x-message-ttl": 10 }, {}],
    ["their own TTL", {}, { expiration: "10" }],
    ["drop-head", { "x-max-length-bytes": 32_768 }, {}],
    ["reject-publish-dlx", { "x-max-length": 0, "x-overflow": "reject-publish-dlx" }, {}],
  ])("leave by %s, with or without a dead-letter exchange", async (_, table, options) => {
    const { queue, dead } = await withDeadLetters(table);
    await send(await declare(table), [ONE, TWO], options);
    await send(queue, [ONE, TWO], options);
    expect(await names(dead, 2)).toEqual(["one", "two"]);
  });

  test("wait out a delay, into a priority", async () => {
    const queue = await declare({ "x-max-priority": 2 });
    await send(queue, [ONE, TWO], { priority: 2, headers: { "x-delay": 20 } });
    expect(await names(queue, 2)).toEqual(["one", "two"]);
  });

  test("fan out to queues that settle them apart, a full one among them", async () => {
    const source = await exchange("fanout");
    // More queues than partitions, so that some share one.
    const queues = await Promise.all(Array.from({ length: 66 }, () => bound(source)));
    await site.observer.bindQueue(await declare({ "x-max-length": 0, "x-overflow": "reject-publish" }), source, "");
    expect(await publish(source, "", [ONE])).toEqual(["nack"]);
    for (const queue of queues) expect(await names(queue, 1)).toEqual(["one"]);
  });

  test("are purged, delayed ones too, while a held one stays", async () => {
    const [queue, channel] = [await site.queue([ONE, TWO, "small"]), await site.channel()];
    await send(queue, [TWO], { headers: { "x-delay": LONG_MS } });
    const held = await channel.get(queue);
    expect(await channel.purgeQueue(queue)).toEqual({ messageCount: 3 });
    channel.nack(held);
    await roundTrip(channel);
    expect(await names(queue, 1)).toEqual(["one"]);
  });

  test("go with their queue, which leaves no key behind", async () => {
    const before = new Set(await keys("*:q:*"));
    const [queue, channel] = [
      await site.queue([...Array(40).fill("small"), ...Array(300).fill(ONE)]),
      await site.channel(),
    ];
    await send(queue, [TWO], { headers: { "x-delay": LONG_MS } });
    await send(queue, [TWO], { expiration: `${LONG_MS}` });
    await channel.prefetch(42);
    const { reach } = await consume(channel, queue);
    channel.nack((await reach(42))[0]);
    await reach(43);
    // 299 are ready and one is delayed.
    expect(await site.observer.deleteQueue(queue)).toEqual({ messageCount: 300 });
    await expect
      .poll(async () => (await keys("*:q:*")).filter((key) => !before.has(key)), { timeout: 5000 })
      .toEqual([]);
  });
}
