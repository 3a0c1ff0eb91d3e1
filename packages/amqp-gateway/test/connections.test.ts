import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { VERSION } from "@warrenmq/base";
import { createCertificate, eventually, startRedis } from "@warrenmq/testkit";
import amqp from "amqplib";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { accessSuite } from "./access.suite.js";
import { channelOn, closure, consume, useGateway } from "./fixture.js";
import { contentHeader, frame, RawClient } from "./raw-client.js";

const site = useGateway(startRedis);
const hex = (digits) => Buffer.from(digits.replaceAll(" ", ""), "hex");
const PUBLISH = frame(1, 1, hex("003c 0028 0000 00 00 00"));

accessSuite(site);

describe("the handshake", () => {
  test("AMQPLAIN logs in, and the server gives its own name", async () => {
    const connection = await site.connect({ socket: { credentials: amqp.credentials.amqplain("guest", "guest") } });
    expect(connection.connection.serverProperties.product).toBe("Warren");
  });

  test("the version is that of the RabbitMQ it follows, with Warren's own beside it", async () => {
    const { serverProperties } = (await site.connect()).connection;
    expect(serverProperties).toMatchObject({ version: expect.stringMatching(/^4\.2\.\d+$/), warren_version: VERSION });
  });

  test("a flood of wrong passwords does not keep out a first login", async () => {
    const { port } = await site.addGateway();
    await site.admin.users.add("honest", { password: "right" });
    await site.admin.permissions.set({ user: "honest", vhost: "/", configure: "", write: "", read: "" });
    const wrong = (_, index) => RawClient.login(port, { response: `\0guest\0wrong-${index}` });
    const flood = await Promise.all(Array.from({ length: 300 }, wrong));
    await site.raw({ port, response: "\0honest\0right" });
    expect(flood.filter(({ received }) => received.length === 0).length).toBeGreaterThan(200);
  });

  test("a wrong password is explained only to a client that asked for that", async () => {
    await expect(site.connect({ username: "guest", password: "wrong" })).rejects.toThrow(/403.*Login was refused/);
    const client = await RawClient.login(site.port, { response: "\0guest\0wrong" });
    expect((await client.next()).name).toBe("disconnected");
  });

  test.each([
    [{ vhost: "nope" }, "NOT_ALLOWED - vhost nope not found"],
    [{ mechanism: "GSSAPI" }, "COMMAND_INVALID - unknown authentication mechanism 'GSSAPI'"],
    [{ frameMax: 4095 }, "frame_max = 4095 is lower than the minimum allowed value (4096)"],
    [{ frameMax: 0 }, "frame_max = 0 (no limit) is higher than the maximum allowed value (131072)"],
  ])("%o is refused with the reason", async (options, reason) => {
    await expect(site.raw(options)).rejects.toThrow(reason);
  });

  test("another protocol is answered with the AMQP 0-9-1 header", async () => {
    const socket = connect(site.port, "127.0.0.1");
    socket.write("GET / HTTP/1.1\r\n\r\n");
    expect(await text(socket)).toBe("AMQP\x00\x00\x09\x01");
  });

  test("a client need not wait for the broker's answers", async () => {
    const client = await RawClient.login(site.port);
    client.send(0, "connection.tune-ok", { channelMax: 10, frameMax: 4096, heartbeat: 0 });
    client.send(0, "connection.open", { vhost: "/" });
    expect(await client.call(7, "channel.open")).toMatchObject({ channel: 7 });
    client.socket.destroy();
  });

  test("TLS works, and the listing says so", async () => {
    const directory = await mkdtemp(join(tmpdir(), "warren-tls-"));
    const { certFile, keyFile } = await createCertificate(directory);
    const [cert, key] = [await readFile(certFile), await readFile(keyFile)];
    await rm(directory, { recursive: true });
    const { port } = await site.addGateway({ tls: { cert, key } });
    await expect(site.connect({ port })).rejects.toThrow();
    const channel = await site.channel({ port, protocol: "amqps", socket: { ca: cert } });
    expect(`${(await channel.get(await site.queue(["secret"]))).content}`).toBe("secret");
    expect(await site.admin.clients.connections()).toContainEqual(expect.objectContaining({ port, ssl: true }));
  });
});

test("silence past two heartbeats ends a connection and requeues once, unless the client chose none", async () => {
  const [timed, untimed] = [await site.raw({ heartbeat: 1 }), await site.raw({ heartbeat: 0 })];
  const queue = await site.queue(["timed", "untimed"]);
  for (const client of [timed, untimed]) await client.call(1, "basic.get", { queue });
  await timed.until("heartbeat");
  await timed.until("disconnected");
  await eventually(async () => (await site.counts(queue)).ready === 1);
  expect(await site.drain(queue)).toEqual(["timed*"]);
  await untimed.call(1, "channel.close");
});

describe("bad input", () => {
  test.each([
    ["a wrong end marker", [hex("08 0000 00000000 00")], 501],
    ["an oversized frame", [hex("03 0001 7fffffff")], 501],
    ["an unknown frame type", [frame(9, 1, hex(""))], 501],
    ["an unknown method", [frame(1, 1, hex("003c 0063"))], 501],
    ["a truncated method", [frame(1, 1, hex("003c 0050 00"))], 501],
    ["malformed properties", [PUBLISH, contentHeader(1, 0, hex("8000 09"))], 501],
    ["a body longer than declared", [PUBLISH, contentHeader(1, 1), frame(3, 1, hex("0000"))], 501],
    ["a routing key that is not UTF-8", [frame(1, 1, hex("003c 0028 0000 00 01ff 00"))], 502],
    ["a broker's method", [frame(1, 1, hex("005a 000b"))], 503],
    ["a channel that is not open", [frame(1, 2, hex("005a 000a"))], 504],
    ["a second channel.open", [frame(1, 1, hex("0014 000a 00"))], 504],
    ["a body without a publish", [frame(3, 1, hex("00"))], 505],
    ["a method inside a message", [PUBLISH, PUBLISH], 505],
    ["the immediate flag", [frame(1, 1, hex("003c 0028 0000 00 00 02")), contentHeader(1, 0)], 540],
  ])("%s closes the connection, and what came before is kept", async (_, frames, replyCode) => {
    const client = await site.raw();
    const queue = await site.queue(["held"]);
    await client.call(1, "basic.get", { queue });
    client.publish(queue, "earlier");
    client.write(Buffer.concat(frames));
    expect(await client.until("connection.close")).toMatchObject({ replyCode });
    expect(await site.drain(queue)).toEqual(["held*", "earlier"]);
  });

  test("random frames never cause an internal error, or disturb another client", async () => {
    const { reach } = await consume(await site.channel(), await site.queue(["mine"]));
    const ids = fc.constantFrom(
      "000a0032",
      "00140028",
      "00140029",
      "0032000a",
      "003c0014",
      "003c0028",
      "003c0050",
      "005a0014",
      "003c0000",
    );
    const tail = fc.uint8Array({ max: 2, maxLength: 12 });
    const random = fc.tuple(fc.constantFrom(1, 1, 1, 2, 3, 8), fc.constantFrom(0, 1, 1, 1), ids, tail);
    const property = fc.property(fc.array(random, { maxLength: 5 }), async (frames) => {
      const client = await site.raw();
      for (const [type, channel, id, rest] of frames)
        client.write(frame(type, channel, Buffer.concat([hex(id), rest])));
      client.send(0, "connection.close");
      let event = await client.next();
      while (!event.name.startsWith("connection.close")) event = await client.next();
      return event.replyCode !== 541;
    });
    await fc.assert(property, { seed: 91, numRuns: 150 });
    expect(await reach(1)).toHaveLength(1);
  });

  test("an oversized body is refused on its header, and the channel can be opened again", async () => {
    const client = await site.raw();
    client.write(Buffer.concat([PUBLISH, contentHeader(1, 16 * 2 ** 20 + 1), frame(3, 1, Buffer.alloc(1000))]));
    const { replyText } = await client.until("channel.close");
    expect(replyText).toBe("PRECONDITION_FAILED - message size 16777217 is larger than configured max size 16777216");
    client.send(1, "channel.close-ok");
    await client.call(1, "channel.open");
  });

  test("a client that sends requests and never reads the replies stops being read", async () => {
    const client = await site.raw();
    const { localPort } = client.socket.pause();
    for (let count = 0; count < 600; count++) client.publish("nowhere", Buffer.alloc(100_000), { mandatory: true });
    const bytesRead = async () =>
      (await site.admin.clients.connections()).find((row) => row.peer_port === localPort).recv_oct;
    let last = 0;
    const standstill = async () => {
      const before = last;
      last = await bytesRead();
      return last > 4_000_000 && last === before;
    };
    await eventually(standstill, { intervalMs: 200 });
    expect(last).toBeLessThan(45_000_000);
    client.socket.resume();
    for (let count = 0; count < 600; count++) await client.until("basic.return");
  });

  test("both sides may close a channel at once", async () => {
    const client = await site.raw();
    client.send(1, "tx.commit");
    client.send(1, "channel.close");
    expect([(await client.next()).replyCode, (await client.next()).name]).toEqual([406, "channel.close-ok"]);
    client.send(1, "channel.close-ok");
    await client.call(1, "channel.open");
  });
});

test("every connection.close is answered, and the client is the one to hang up", async () => {
  const client = await site.raw();
  const closes = async (count) => {
    for (let sent = 0; sent < count; sent++) client.send(0, "connection.close");
    for (let heard = 0; heard < count; heard++) expect((await client.next()).name).toBe("connection.close-ok");
  };
  await closes(10);
  await closes(1);
});

describe("limits", () => {
  test("a socket that says nothing is dropped, and until then takes up a connection", async () => {
    const { port } = await site.addGateway({ limits: { maxConnections: 1, handshakeTimeoutMs: 500 } });
    const silent = connect(port, "127.0.0.1").resume();
    const dropped = once(silent, "close");
    await once(silent, "connect");
    await expect(site.connect({ port })).rejects.toThrow();
    await dropped;
    await eventually(() => site.connect({ port }));
  });

  test("channels, consumers and uncommitted bytes each have a ceiling", async () => {
    const { port } = await site.addGateway({ limits: { maxConsumersPerChannel: 1, maxUnfinishedBytes: 5000 } });
    const queue = await site.queue();
    const [opener, consumer, hoarder] = [await site.raw(), await site.raw({ port }), await site.raw({ port })];
    for (let number = 2; number <= 100; number++) opener.send(number, "channel.open");
    opener.send(101, "channel.open");
    expect((await opener.until("connection.close")).replyText).toContain("negotiated channel_max (100)");
    await consumer.call(1, "basic.consume", { queue });
    await expect(consumer.call(1, "basic.consume", { queue })).rejects.toThrow("maximum (1) of consumers");
    await hoarder.call(1, "tx.select");
    for (const call of ["tx.rollback", "tx.commit"]) {
      hoarder.publish("nowhere", Buffer.alloc(4000));
      await hoarder.call(1, call);
    }
    hoarder.publish("nowhere", Buffer.alloc(5000));
    await expect(hoarder.call(1, "tx.commit")).rejects.toThrow("RESOURCE_ERROR");
  });

  test("a limit out of range is refused by name", async () => {
    await expect(site.addGateway({ limits: { frameMax: 100 } })).rejects.toThrow(
      "frameMax must be an integer from 4096",
    );
  });
});

test("an operator sees connections and channels on other gateways, and can close them", async () => {
  const { port } = await site.remoteGateway();
  const connection = await site.connect({ port });
  const channel = await channelOn(connection);
  await channel.prefetch(5);
  await (await consume(channel, await site.queue(["1", "2"]))).reach(2);
  const { name, ...row } = (await site.admin.clients.connections()).find((each) => each.port === port);
  expect(row).toMatchObject({ user: "guest", vhost: "/", state: "running", channels: 1, auth_mechanism: "PLAIN" });
  expect(await site.admin.clients.channels({ name })).toMatchObject([
    { name: `${name} (1)`, confirm: true, consumer_count: 1, messages_unacknowledged: 2, prefetch_count: 5 },
  ]);
  const closed = closure(connection);
  await site.admin.clients.close({ name }, "maintenance");
  expect(await closed).toMatch(/320.*CONNECTION_FORCED - maintenance/);
});
