import { once } from "node:events";
import { readFileSync } from "node:fs";
import { startWarren } from "@warrenmq/testkit";
import { connect } from "amqplib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mqctlFor } from "./mqctl.js";

let warren: Awaited<ReturnType<typeof startWarren>>;
const { ok, json } = mqctlFor(() => warren.redisUrl);
beforeAll(async () => {
  warren = await startWarren();
  await ok("await_startup");
});
afterAll(() => warren.stop());

test("lists and closes a server's connection", async () => {
  const connection = await connect(warren.amqpUrl);
  const channel = await connection.createChannel();
  await channel.assertQueue("q");
  await channel.consume("q", () => {}, { consumerTag: "t", noAck: true });
  const [{ name, ...row }] = await json("list_connections", "name", "user", "peer_host", "channels");
  expect(row).toEqual({ user: "guest", peer_host: "127.0.0.1", channels: 1 });
  expect(await ok("-s", "list_channels")).toBe(`${name} (1)\tguest\t1\t0\n`);
  expect(await ok("-s", "list_consumers")).toBe(`q\t${name} (1)\tt\tfalse\t0\ttrue\t[]\n`);

  const closed = once(connection, "close");
  await ok("close_connection", name, "maintenance");
  expect(String(await closed)).toMatch(/320.*maintenance/);
});

test.each(["mqctl.md", "access-control.md"])("the examples in %s run", async (page) => {
  const text = readFileSync(new URL(`../../../docs/${page}`, import.meta.url), "utf8");
  const lines = text.match(/(?<=^mqctl ).*/gm);
  expect(lines.length).toBeGreaterThan(5);
  for (const line of lines)
    await ok(...Array.from(line.matchAll(/'([^']*)'|\S+/g), ([word, quoted]) => quoted ?? word));
});
