import { Broker } from "@warrenmq/core";
import { startRedis, startWarren } from "@warrenmq/testkit";
import { encodeProperties } from "@warrenmq/wire";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PropertyTap } from "../dist/migrate/property-tap.js";
import { mqctlFor } from "./mqctl.js";

/** Values that would not survive a trip through JavaScript's numbers and strings. */
const PROPERTIES = encodeProperties({
  messageId: "id",
  headers: new Map([
    ["id", { type: "long", value: 2n ** 62n + 1n }],
    ["ratio", { type: "float", value: 1 }],
    ["bytes", { type: "longstr", value: Buffer.from([0xff]) }],
    ["x-delay", { type: "short", value: -5 }],
  ]),
});

// Another Warren stands in for RabbitMQ: it has the same management API and speaks the same AMQP.
describe("migrate_from_rabbitmq", () => {
  let old: Awaited<ReturnType<typeof startWarren>>;
  let redis: Awaited<ReturnType<typeof startRedis>>;
  let brokers: Broker[];
  const source = mqctlFor(() => old.redisUrl);
  const target = mqctlFor(() => redis.url);
  const migrate = (vhost, flags = [], onInterrupt?) =>
    target.run(
      ["migrate_from_rabbitmq", old.amqpUrl, "--management-url", old.httpUrl, "-p", vhost, ...flags],
      "",
      onInterrupt,
    );
  beforeAll(async () => {
    [old, redis] = await Promise.all([startWarren(), startRedis()]);
    brokers = await Promise.all([old.redisUrl, redis.url].map((url) => Broker.open(url, { role: "tool" })));
  });
  afterAll(async () => {
    await Promise.all(brokers.map((broker) => broker.close()));
    await Promise.all([old.stop(), redis.stop()]);
  });

  async function fill(vhost: string, count: number, ...queueFlags: string[]) {
    await source.ok("add_vhost", vhost);
    await source.ok("-p", vhost, "set_permissions", "guest", ".*", ".*", ".*");
    await source.ok("-p", vhost, "declare_queue", "q", ...queueFlags);
    await source.ok("-p", vhost, "declare_binding", "amq.topic", "q", "#");
    const publisher = brokers[0].vhost(vhost).publisher();
    const numbers = Array.from({ length: count }, (_, n) => `${n}`);
    const head = { exchange: "amq.topic", routingKey: "k", properties: PROPERTIES };
    await Promise.all(numbers.map((n) => publisher.send({ ...head, body: Buffer.from(n) })));
    return numbers;
  }

  async function held(broker: Broker, vhost: string) {
    const messages = [];
    for await (const { message } of broker.vhost(vhost).contents.peek("q", { limit: 1e6 })) messages.push(message);
    return messages;
  }
  const bodies = async (broker, vhost) => (await held(broker, vhost)).map((message) => `${message.body}`);

  test("moves definitions and messages unchanged, and leaves an auto-delete queue standing", async () => {
    const numbers = await fill("whole", 50, "--auto-delete");
    expect(await migrate("whole")).toMatchObject({ code: 0, out: expect.stringContaining("Moved 50 messages in all") });
    expect(await target.ok("-p", "whole", "export_definitions", "-")).toBe(
      await source.ok("-p", "whole", "export_definitions", "-"),
    );
    const moved = await held(brokers[1], "whole");
    expect(moved.map((one) => [one.exchange, one.routingKey, one.properties, `${one.body}`])).toEqual(
      numbers.map((n) => ["amq.topic", "k", PROPERTIES, n]),
    );
    expect(await bodies(brokers[0], "whole")).toEqual([]);
  });

  test("carries on after an interruption, in order and without duplicates", async () => {
    const numbers = await fill("twice", 20_000);
    await migrate("twice", ["--definitions-only"]);
    const stopOnceStarted = async (stop) => {
      while ((await target.ok("-s", "-p", "twice", "list_queues", "messages")) === "0\n");
      stop();
    };
    expect((await migrate("twice", [], stopOnceStarted)).code).toBe(75);
    expect((await migrate("twice")).code).toBe(0);
    expect(await bodies(brokers[1], "twice")).toEqual(numbers);
  });

  test("what Warren refuses stays at the source", async () => {
    const numbers = await fill("full", 30);
    await migrate("full", ["--definitions-only"]);
    await target.ok("-p", "full", "set_policy", "p", "", '{"max-length":10,"overflow":"reject-publish"}');
    expect(await migrate("full")).toMatchObject({
      code: 75,
      err: expect.stringMatching(/is full.*\n.*still has 20 messages/),
    });
    expect([await bodies(brokers[1], "full"), await bodies(brokers[0], "full")]).toEqual([
      numbers.slice(0, 10),
      numbers.slice(10),
    ]);
  });

  test("a wrong password is explained and not shown", async () => {
    const url = `amqp://guest:hunter2@127.0.0.1:${old.amqpPort}`;
    const { code, out, err } = await target.run(["migrate_from_rabbitmq", url, "--management-url", old.httpUrl]);
    expect([code, err]).toEqual([69, expect.stringContaining("401")]);
    expect(out + err).not.toContain("hunter2");
  });
});

test("the tap finds each message's properties however the bytes are split", async () => {
  const frame = (type: number, payload: Uint8Array) => {
    const head = Buffer.from([type, 0, 1, 0, 0, 0, 0]);
    head.writeUInt32BE(payload.length, 3);
    return Buffer.concat([head, payload, Buffer.from([0xce])]);
  };
  const messages = fc.array(fc.tuple(fc.uint8Array(), fc.uint8Array({ maxLength: 40 })));
  const property = fc.property(messages, fc.integer({ min: 1, max: 60 }), (sent, size) => {
    const bytes = Buffer.concat(
      sent.flatMap(([properties, body]) => [frame(2, Buffer.concat([Buffer.alloc(12), properties])), frame(3, body)]),
    );
    const tap = new PropertyTap();
    for (let start = 0; start < bytes.length; start += size) tap.feed(bytes.subarray(start, start + size));
    expect(sent.map(() => tap.take())).toEqual(sent.map(([properties]) => Buffer.from(properties)));
  });
  await fc.assert(property, { seed: 3 });
});
