import { deployments, eventually, startRedis, startWarren } from "@warrenmq/testkit";
import { connect, defineExchange } from "@warrenmq/worker-sdk";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { gate, range, unique, useSite } from "./harness.js";

const HEALTHY = { healthy: true, problems: [] };
const refusal = (text, code = "invalid_argument") => ({ code, message: expect.stringContaining(text) });

it("reports an outage and its end, though it has nothing to do", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const broker = await connect(redis.url, { logger: false });
  onTestFinished(() => broker.close());
  const heard = [];
  broker.on("status", ({ type }) => type.endsWith("connected") && heard.push(type));
  const [node] = redis.nodes;
  for (const [breakIt, mendIt] of [
    [() => node.kill(), () => node.restart()],
    [() => node.pause(), () => node.resume()],
  ]) {
    heard.length = 0;
    await breakIt();
    await eventually(() => expect(heard).toEqual(["disconnected"]));
    const { healthy, problems } = await broker.health({ timeoutMs: 50 });
    expect([healthy, ...problems]).toEqual([
      false,
      expect.stringContaining("50 ms"),
      expect.stringContaining("Redis at"),
    ]);
    await mendIt();
    await eventually(() => expect(heard).toEqual(["disconnected", "connected"]));
    await eventually(async () => expect(await broker.health()).toEqual(HEALTHY));
  }
  await broker.close();
  expect(await broker.health()).toEqual({ healthy: false, problems: ["The connection is closed"] });
});

it("sets a schedule that a server carries out", async () => {
  const warren = await startWarren();
  onTestFinished(() => warren.stop());
  await using broker = await connect(warren.redisUrl);
  const queue = await broker.declareQueue("ticks");
  const options = { headers: { tags: ["a", 1.5] }, priority: 3, ttlMs: 60_000 };
  await broker.schedule("often", { everyMs: 100 }).send(queue, { kind: "é" }, options);
  const ticks = [];
  await broker.consume(queue, (message) => ticks.push(message));
  await eventually(() => ticks.length >= 2);
  expect(ticks[1].body).toEqual({ kind: "é" });
  expect(ticks[1].properties).toMatchObject({ ...options, headers: { ...options.headers, "x-schedule": "often" } });
});

describe.each(deployments)("on $name", ({ start }) => {
  const site = useSite(start);

  it("is unhealthy while a consumer's queue is gone", async () => {
    const [queue, broker] = [await site.queue(), await site.connect()];
    await broker.consume(queue, () => {});
    await site.broker.deleteQueue(queue);
    await eventually(async () => expect((await broker.health()).problems).toEqual([expect.stringContaining(queue)]));
    await site.broker.declareQueue(queue);
    await eventually(async () => expect(await broker.health()).toEqual(HEALTHY));
  });

  it("pauses a queue for every consumer", async () => {
    const [queue, seen] = [await site.queue(), []];
    await (await site.connect()).consume(queue, ({ body }) => seen.push(body));
    await site.broker.pause(queue);
    await site.broker.send(queue, "waits");
    expect(await site.broker.inspect(queue)).toMatchObject({ paused: true, ready: 1, delivered: 0 });
    await site.broker.resume(queue);
    await eventually(() => expect(seen).toEqual(["waits"]));
    await expect(site.broker.pause("missing")).rejects.toMatchObject({ code: "not_found" });
  });

  it("cancels delayed messages by their id, and no others", async () => {
    const { broker } = site;
    const queue = await site.queue();
    const later = (messageId, body = messageId) => broker.send(queue, body, { messageId, delayMs: 86_400_000 });
    await Promise.all(range(3000).map((index) => later(`id-${index}`)));
    await Promise.all([
      later("id-7", Buffer.alloc(300_000)),
      later("é%.", "id-8"),
      broker.send(queue, "", { messageId: "id-7" }),
    ]);
    const counts = [];
    for (const id of ["id-7", "id-7", "id-8", "id-0", "id-2999", "id-", "é%."])
      counts.push(await broker.cancelDelayed(queue, id));
    expect(counts).toEqual([2, 0, 1, 1, 1, 0, 1]);
    expect(await broker.inspect(queue)).toMatchObject({ delayed: 2996, ready: 1 });
    await expect(broker.cancelDelayed(queue, undefined)).rejects.toMatchObject(refusal("message id"));
  });

  it("lists, replaces and removes schedules, and refuses what no tick could publish", async () => {
    const { broker } = site;
    const events = defineExchange(unique(), { messages: { report: z.string() } });
    const queue = await site.queue({ bindings: [events.on("report")] });
    await broker.schedule("report", { everyMs: 60_000 }).send(queue, "old");
    await broker.schedule("report", { cron: "0 9 * * *", timeZone: "Asia/Tokyo" }).publish(events, "report", "new");
    const [{ nextAt, ...row }, ...others] = await broker.schedules();
    const timing = { cron: "0 9 * * *", timeZone: "Asia/Tokyo" };
    expect(row).toEqual({ name: "report", ...timing, exchange: events.name, routingKey: "report", state: "running" });
    expect([nextAt.toJSON().slice(11), others]).toEqual(["00:00:00.000Z", []]);
    expect([await broker.unschedule("report"), await broker.unschedule("report")]).toEqual([true, false]);

    const daily = broker.schedule("bad", { cron: "@daily" });
    await expect(daily.send("missing", 1)).rejects.toMatchObject(refusal("missing", "unroutable"));
    await expect(daily.send(queue, Buffer.of(255))).rejects.toMatchObject(refusal("text or JSON"));
    await expect(daily.send(queue, 1, { headers: { at: new Date(0) } })).rejects.toMatchObject(refusal("Date"));
    await expect(broker.schedule("bad", { cron: "9 *" }).send(queue, 1)).rejects.toMatchObject(refusal("cron pattern"));
    await expect(broker.schedule("bad", {}).send(queue, 1)).rejects.toMatchObject(refusal("or an interval"));
    expect(await broker.schedules()).toEqual([]);
  });

  it("closes a consumer at the end of its scope, once its handler is done", async () => {
    const [queue, started] = [await site.queue({}, ["x"]), gate()];
    {
      await using _ = await site.broker.consume(queue, async () => {
        started.open();
        await site.counts(queue, { consumers: 0 });
      });
      await started.opened;
    }
    expect(await site.broker.inspect(queue)).toMatchObject({ acked: 1, consumers: 0 });
  });
});
