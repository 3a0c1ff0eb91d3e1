import { once } from "node:events";
import { expect, test } from "vitest";
import { label, numbers } from "../fixture.js";

const KEYS = ["", ".", "a", "a.", ".a", "a.b", "a..b", "a.b.c", "*", "ab"];

export function routingSuite(site, { publish, exchange, bound, take, exists }) {
  test("topic patterns match by words, and an empty word is a word", async () => {
    const matches = {
      "": [""],
      "#": KEYS,
      "#.#": KEYS,
      "*.#": KEYS.slice(1),
      "*": ["a", "*", "ab"],
      "*.*": [".", "a.", ".a", "a.b"],
      "a*": [],
      "a.*": ["a.", "a.b"],
      "a.#": ["a", "a.", "a.b", "a..b", "a.b.c"],
      "#.a": ["a", ".a"],
      "a.*.b": ["a..b"],
      "a..b": ["a..b"],
      "a.#.b": ["a.b", "a..b"],
      "a.*.c.#": ["a.b.c"],
    };
    const topic = await exchange("topic");
    const queues = await Promise.all(Object.keys(matches).map((pattern) => bound(topic, pattern)));
    await Promise.all(KEYS.map((key) => publish(topic, key, [key])));
    expect(await Promise.all(queues.map(site.drain))).toEqual(Object.values(matches));
  });

  test.each([
    [{ a: 1, b: 2 }, ["both"]],
    [{ "x-match": "any", a: 1, b: 2 }, ["both", "wide"]],
    [{ "x-match": "all" }, ["both", "wide", "text", "real", "x", "none"]],
    [{ "x-match": "any" }, []],
    [{ a: null }, ["both", "wide", "text", "real"]],
    [{ "x-match": "any", "x-first-death-reason": "expired" }, []],
    [{ "x-match": "any-with-x", "x-first-death-reason": "expired" }, ["x"]],
    [{ "x-match": "all-with-x", "x-first-death-reason": "expired", a: 1 }, []],
  ])("the headers binding %j takes %j", async (table, expected) => {
    const source = await exchange("headers");
    const queue = await bound(source, "", table);
    const messages = {
      both: { a: 1, b: 2 },
      wide: { a: { "!": "int64", value: 1 } },
      text: { a: "1" },
      real: { a: { "!": "double", value: 1 } },
      x: { "x-first-death-reason": "expired" },
      none: {},
    };
    await Promise.all(Object.entries(messages).map(([body, headers]) => publish(source, "", [body], { headers })));
    expect(await site.drain(queue)).toEqual(expected);
  });

  test("a cycle of exchanges gives each queue one copy, until it is unbound", async () => {
    const [first, second] = [await exchange("fanout"), await exchange("direct", { internal: true })];
    await site.observer.bindExchange(second, first, "");
    await site.observer.bindExchange(first, second, "k");
    const [near, far] = [await bound(first), await bound(second, "k")];
    await site.observer.bindQueue(near, second, "k");
    await publish(first, "k", ["1"]);
    await site.observer.unbindExchange(second, first, "");
    await publish(first, "k", ["2"]);
    expect([await site.drain(near), await site.drain(far)]).toEqual([["1", "2"], ["1"]]);
  });

  test("unbinding another connection's exclusive queue is refused only if it is bound", async () => {
    const [owner, other] = [await site.channel(), await site.channel()];
    const { queue } = await owner.assertQueue("", { exclusive: true });
    await other.unbindQueue(queue, "amq.direct", "k");
    await owner.bindQueue(queue, "amq.direct", "k");
    await expect(other.unbindQueue(queue, "amq.direct", "k")).rejects.toMatchObject({ code: 405 });
  });

  test("an internal exchange refuses publishers", async () => {
    const [internal, channel] = [await exchange("fanout", { internal: true }), await site.channel()];
    channel.publish(internal, "", Buffer.from("1"));
    expect(await channel.failure).toMatch(/403.*cannot publish to internal exchange/);
  });

  test("an alternate exchange takes what nothing else does, and that counts as routed", async () => {
    const alternateExchange = await exchange("fanout");
    const source = await exchange("direct", { alternateExchange });
    const [main, spare, channel] = [await bound(source, "k"), await bound(alternateExchange), await site.channel()];
    const returned = [];
    channel.on("return", (message) => returned.push(message));
    for (const key of ["k", "other"]) channel.publish(source, key, Buffer.from(key), { mandatory: true });
    await channel.waitForConfirms();
    expect(await site.drain(main)).toEqual(["k"]);
    expect((await take(spare, 1))[0].fields).toMatchObject({ exchange: source, routingKey: "other", messageCount: 0 });
    expect(returned).toEqual([]);
  });

  test("an auto-delete exchange goes with its last binding, and takes those that led only to it", async () => {
    const [outer, inner] = [
      await exchange("fanout", { autoDelete: true }),
      await exchange("fanout", { autoDelete: true }),
    ];
    await site.observer.bindExchange(inner, outer, "");
    const [first, second] = [await bound(inner), await bound(inner)];
    await site.observer.unbindQueue(first, inner, "");
    expect(await exists("Exchange", inner)).toBe(true);
    await site.observer.deleteQueue(second);
    expect([await exists("Exchange", inner), await exists("Exchange", outer)]).toEqual([false, false]);
  });

  test("CC and BCC add routes, one copy per queue, and only CC is shown", async () => {
    const source = await exchange("direct");
    const queues = [await bound(source, "to"), await bound(source, "cc"), await bound(source, "bcc")];
    await site.observer.bindQueue(queues[0], source, "cc");
    await publish(source, "to", ["1"], { CC: ["cc"], BCC: ["bcc"] });
    for (const queue of queues) {
      const [{ fields, properties }] = await take(queue, 1);
      expect([fields.routingKey, fields.messageCount, properties.headers]).toEqual(["to", 0, { CC: ["cc"] }]);
    }
  });

  test("a returned message has lost its BCC too", async () => {
    const channel = await site.channel();
    channel.publish("amq.direct", "nowhere", Buffer.from("1"), { mandatory: true, CC: ["a"], BCC: ["b"] });
    const [message] = await once(channel, "return");
    expect([label(message), message.fields.replyCode, message.properties.headers]).toEqual(["1", 312, { CC: ["a"] }]);
  });

  test("a consistent-hash exchange sends each key to one queue, by weight", async () => {
    const source = await exchange("x-consistent-hash");
    const queues = [await bound(source, "1"), await bound(source, "9")];
    const keys = numbers(60);
    await Promise.all([...keys, ...keys].map((key) => publish(source, key, [key])));
    const [light, heavy] = await Promise.all(queues.map(site.drain));
    expect(light.length + heavy.length).toBe(120);
    expect(light.filter((key) => heavy.includes(key))).toEqual([]);
    expect(light.length).toBeGreaterThan(0);
    expect(heavy.length).toBeGreaterThan(2 * light.length);
  });
}
