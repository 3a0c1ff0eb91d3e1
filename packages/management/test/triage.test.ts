// What the API adds for the console: failures, previews and room.
import { eventually, startWarren } from "@warrenmq/testkit";
import amqp from "amqplib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { httpClient } from "./client.js";

let warren: Awaited<ReturnType<typeof startWarren>>;
let api: ReturnType<typeof httpClient>;

beforeAll(async () => {
  warren = await startWarren();
  api = httpClient(warren.httpUrl);
});
afterAll(() => warren?.stop());

const declare = (name: string, settings = {}) => api.put(`/queues/%2F/${name}`, { arguments: settings });
const queue = (name: string) => api.get(`/queues/%2F/${name}`);
const deadLettersTo = (key: string) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": key });

test("dead letters are linked to their source, and counted unless they are going round", async () => {
  await declare("orders", { "x-dead-letter-exchange": "amq.direct", "x-message-ttl": 0 });
  await declare("graveyard");
  expect((await queue("orders")).dead_letter_targets).toEqual([]);
  await api.post("/bindings/%2F/e/amq.topic/q/orders", { routing_key: "placed" });
  await api.post("/bindings/%2F/e/amq.direct/q/graveyard", { routing_key: "placed" });
  await api.publish("%2F", "placed", "m", {}, "amq.topic");
  await Promise.all([declare("work", deadLettersTo("wait")), declare("wait", deadLettersTo("work"))]);
  await api.publish("%2F", "work", "m");

  await eventually(async () =>
    expect(await queue("graveyard")).toMatchObject({ messages_dead: 1, dead_letter_sources: ["orders"] }),
  );
  expect((await queue("orders")).dead_letter_targets).toEqual(["graveyard"]);
  expect(await api.get("/overview")).toMatchObject({
    queue_totals: { messages_dead: 1 },
    failing_queues: [{ name: "graveyard" }],
  });
  await api.put("/users/watcher", { password: "watcher", tags: "monitoring" });
  const watched = await httpClient(warren.httpUrl, "watcher:watcher").get("/overview");
  expect(watched).toMatchObject({ queue_totals: { messages_dead: 1 }, failing_queues: [] });
});

test("a policy's preview goes by priority and overflow, and changes nothing", async () => {
  const names = ["p.plain", "p.refusing", "p.outranked"];
  for (const name of names) {
    await declare(name, name === "p.refusing" ? { "x-overflow": "reject-publish" } : {});
    for (const body of "abc") await api.publish("%2F", name, body);
  }
  await api.put("/policies/%2F/high", { pattern: "outranked", priority: 9, definition: { "max-length": 50 } });
  const preview = (definition) => api.post("/policies/%2F/new/preview", { policy: { pattern: "^p", definition } });
  expect(await preview({ "max-length": 1 })).toEqual({
    changed: ["p.plain", "p.refusing"],
    losses: [{ queue: "p.plain", setting: "max-length", limit: 1, holds: 3 }],
  });
  for (const setting of ["max-length-bytes", "message-ttl", "expires"]) {
    expect((await preview({ [setting]: 2 })).losses[0]).toEqual({ queue: "p.plain", setting, limit: 2, holds: 3 });
  }
  await expect(preview({ ttl: 1 })).rejects.toThrow("not a policy setting");
  expect(await api.post("/policies/%2F/high/preview", {})).toEqual({ changed: ["p.outranked"], losses: [] });
  expect((await queue("p.plain")).messages).toBe(3);
});

test("browsing says where it stops, and finds one message by its id", async () => {
  await declare("long");
  const connection = await amqp.connect(warren.amqpUrl);
  const channel = await connection.createConfirmChannel();
  for (let index = 0; index < 1020; index++) channel.sendToQueue("long", Buffer.from(`${index}`));
  await channel.waitForConfirms();
  await connection.close();
  const last = await api.get("/queues/%2F/long/messages?offset=1000&count=10");
  expect(last).toMatchObject({ next: null, is_cut: true });
  const { items } = await api.get(`/queues/%2F/long/messages?id=${last.items[9].id}`);
  expect(items).toMatchObject([{ payload: "1009", failed_attempts: 0 }]);
});

test.for([
  [{ destination: "x", count: 0 }, "count: must be at least 1"],
  [{ destination: "x", count: 1.5 }, "count: must be a whole number"],
  [{}, "destination: is missing"],
])("bad input %j is refused in plain words", async ([body, reason]) => {
  expect((await api.call("POST", "/queues/%2F/long/move", body)).body.reason).toBe(reason);
});

test("the embedded Redis's node has its free disk", async () => {
  const [{ disk_free, disk_free_limit, mem_used }] = await api.get("/nodes");
  expect(disk_free).toBeGreaterThan(disk_free_limit);
  expect(disk_free_limit).toBeGreaterThan(mem_used);
});
