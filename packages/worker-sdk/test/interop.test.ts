import { startWarren } from "@warrenmq/testkit";
import amqp from "amqplib";
import { afterAll, beforeAll, expect, it } from "vitest";
import { gate, useSite } from "./harness.js";

let warren: Awaited<ReturnType<typeof startWarren>>;
const site = useSite(async () => {
  warren = await startWarren();
  return { url: warren.redisUrl, stop: () => warren.stop() };
});
let connection: amqp.ChannelModel;
beforeAll(async () => {
  connection = await amqp.connect(warren.amqpUrl);
});
afterAll(() => connection?.close());

it.each(["a queue", "direct reply-to"])("answers an AMQP caller through %s", async (way) => {
  const server = await site.broker.serve("double", (_, { text }) => text + text);
  const channel = await connection.createChannel();
  const replyTo =
    way === "a queue" ? (await channel.assertQueue("", { exclusive: true })).queue : "amq.rabbitmq.reply-to";
  const { open, opened } = gate();
  await channel.consume(replyTo, open, { noAck: true });
  channel.sendToQueue("double", Buffer.from("ab"), { replyTo, correlationId: "7" });
  expect(await opened).toMatchObject({ content: Buffer.from("abab"), properties: { correlationId: "7" } });
  await server.close();
});

it("calls an AMQP server, which can answer with an error", async () => {
  const channel = await connection.createChannel();
  await channel.assertQueue("echo", { durable: false });
  await channel.consume("echo", (request) => {
    const { replyTo, correlationId, contentType } = request.properties;
    const headers = String(request.content) === "bad" ? { "x-error": "refused" } : {};
    channel.sendToQueue(replyTo, request.content, { correlationId, contentType, headers });
    channel.ack(request);
  });
  expect(await site.broker.call("echo", { a: 1 })).toEqual({ a: 1 });
  await expect(site.broker.call("echo", "bad")).rejects.toMatchObject({ code: "remote_error", message: "refused" });
});
