import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { eventually, startRedis } from "@warrenmq/testkit";
import { DeadLetter } from "@warrenmq/worker-sdk";
import { expect, it } from "vitest";
import { useSite } from "./harness.js";

const site = useSite(startRedis);

it("follows a message from publisher to handler and on through a call, once a provider is registered", async () => {
  const { broker } = site;
  expect((await site.take(await site.queue({}, ["x"]), 1))[0].headers).toEqual({});

  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const span = (name) => eventually(() => exporter.getFinishedSpans().find((span) => span.name === name) ?? false);
  await Promise.all(["jobs", "rows"].map((name) => broker.declareQueue(name)));
  await broker.serve("price", () => 1);
  await broker.consume("jobs", async () => {
    await broker.call("price", "cart");
    throw new DeadLetter("too dear");
  });
  await broker.send("jobs", "x");
  const chain = await Promise.all(["send jobs", "process jobs", "call price", "send price", "process price"].map(span));
  const ids = chain.map((span) => span.spanContext().spanId);
  expect(chain.map((span) => span.parentSpanContext?.spanId)).toEqual([undefined, ...ids.slice(0, -1)]);
  expect(chain[1].status).toEqual({ code: 2, message: "too dear" });

  await broker.send("rows", "x");
  await broker.consumeBatches("rows", () => {});
  const { links } = await span("process rows");
  expect(links.map(({ context }) => context.spanId)).toEqual([(await span("send rows")).spanContext().spanId]);
});
