import { join } from "node:path";
import { deployments, eventually } from "@warrenmq/testkit";
import { defineExchange, defineQueue, outbox } from "@warrenmq/worker-sdk";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { range, unique, useSite } from "../../packages/worker-sdk/test/harness.js";
import { launch } from "./programs.js";

const QUICK = { pollMs: 5, retryMs: 100 };
const postgres = launch(join(import.meta.dirname, "../../examples/order-service/postgres.js"), [], {});
let url: string;
let pool: pg.Pool;

beforeAll(async () => {
  url = (await postgres.prints("ready at")).split(" ").at(-1);
  pool = new pg.Pool({ connectionString: url });
});
afterAll(async () => {
  // The pool ends before its sockets have closed, so they may still hear of the shutdown.
  await pool?.on("error", () => {}).end();
  await postgres.kill("SIGTERM");
});

const rows = async () => (await pool.query("SELECT key, error FROM warren_outbox ORDER BY id")).rows;
const emptied = () => eventually(async () => expect(await rows()).toEqual([]));

async function transaction(end, work) {
  const client = await pool.connect();
  await client.query("BEGIN");
  await work(client);
  await client.query(end);
  client.release();
}

describe.each(deployments)("on $name", ({ start }) => {
  const site = useSite(start);

  it("publishes what was committed, though it commits late, and nothing else", async () => {
    await pool.query("DROP TABLE IF EXISTS warren_outbox");
    const relays = await Promise.all(range(4).map(() => site.broker.relayOutbox(pool, QUICK)));
    onTestFinished(() => Promise.all(relays.map((relay) => relay.close())));
    const queue = await site.queue();
    const large = Buffer.alloc(300_000, 255);
    await transaction("COMMIT", async (slow) => {
      await outbox(slow).send(queue, large, { headers: { at: new Date(0) }, messageId: "mine" });
      await transaction("ROLLBACK", (client) => outbox(client).send(queue, "undone"));
      await transaction("COMMIT", (client) => outbox(client).send(queue, "'); DROP TABLE warren_outbox"));
      await outbox(pool).publish("amq.topic", "nobody.listens", "");
      await emptied();
    });
    await emptied();
    await site.counts(queue, { published: 2 });
    const [first, second] = await site.take(queue, 2);
    expect([first.body, first.id.length]).toEqual(["'); DROP TABLE warren_outbox", 36]);
    expect([second.raw.equals(large), second.id, second.headers]).toEqual([true, "mine", { at: new Date(0) }]);
  });

  it("stores each row once in every queue, in order for its key, while relays die", { timeout: 90_000 }, async () => {
    const events = defineExchange(unique(), { type: "fanout" });
    const queues = await Promise.all(range(3).map(() => site.queue({ bindings: [events.on()] })));
    const relay = (fate) => {
      const program = launch(join(import.meta.dirname, "relay.js"), [url, fate], { WARREN_URL: site.redis.url });
      onTestFinished(() => program.kill());
      return program;
    };
    const [keys, written] = [["a", "b", "c", "d"], { a: 0, b: 0, c: 0, d: 0 }];
    const write = (count) =>
      Promise.all(
        keys.map((key) =>
          transaction("COMMIT", async (client) => {
            for (const _ of range(count)) await outbox(client, { key }).publish(events, "", { key, n: written[key]++ });
          }),
        ),
      );

    await write(20);
    for (const dying of [relay("dies"), relay("dies")]) await expect(dying.output()).rejects.toThrow("SIGKILL");
    expect((await site.broker.inspect(queues[0])).published).toBeGreaterThan(0);
    expect(await rows()).toHaveLength(80);
    const [killed] = await Promise.all(
      range(2).map(async () => {
        const program = relay("lives");
        await program.prints("ready");
        return program;
      }),
    );
    await using _ = await site.broker.relayOutbox(pool, QUICK);
    await write(30);
    await killed.kill();
    await write(10);
    await emptied();

    for (const queue of queues) {
      expect((await site.broker.inspect(queue)).published).toBe(240);
      const byKey = Map.groupBy(await site.bodies(queue, 240), ({ key }) => key);
      expect(keys.map((key) => byKey.get(key).map(({ n }) => n))).toEqual(keys.map(() => range(60)));
    }
  });

  it("keeps a refused row and the rest of its key, and doubles it in no queue that took it", async () => {
    const broker = await site.connect();
    const delayed = [];
    broker.on("status", ({ type, error }) => type === "outbox_delayed" && delayed.push(error.code));
    const events = defineExchange(unique(), { type: "fanout" });
    const open = await site.queue({ bindings: [events.on()] });
    const full = await site.queue({ bindings: [events.on()], maxLength: 1, overflow: "reject-publish" }, ["old"]);
    const missing = unique();
    await outbox(pool, { key: "a" }).publish(events, "", "first");
    await outbox(pool, { key: "a" }).send(open, "second");
    await outbox(pool, { key: "b" }).send(open, "other");
    await outbox(pool).send(missing, "early");
    await broker.relayOutbox(pool, QUICK);
    await eventually(async () =>
      expect(await rows()).toEqual([
        { key: "a", error: expect.stringContaining("full") },
        { key: "a", error: null },
        { key: null, error: expect.stringContaining(missing) },
      ]),
    );

    await site.broker.declareQueue(missing);
    expect(await site.bodies(full, 2)).toEqual(["old", "first"]);
    await emptied();
    expect(await site.bodies(open, 3)).toEqual(["first", "other", "second"]);
    expect(await site.bodies(missing, 1)).toEqual(["early"]);
    expect(delayed.toSorted()).toEqual(["rejected", "unroutable"]);
    await broker.close();
  });

  it("is unhealthy while it cannot use its table, and then goes on", async () => {
    const queue = await site.queue();
    await using _ = await site.broker.relayOutbox(pool, QUICK);
    await pool.query("ALTER TABLE warren_outbox RENAME TO away");
    await eventually(async () =>
      expect((await site.broker.health()).problems).toEqual([expect.stringContaining("outbox")]),
    );
    await pool.query("ALTER TABLE away RENAME TO warren_outbox");
    await outbox(pool).send(queue, "x");
    await emptied();
    expect(await site.bodies(queue, 1)).toEqual(["x"]);
    await eventually(async () => (await site.broker.health()).healthy);
  });
});

it("refuses before the commit what the broker never would take", async () => {
  const dated = defineQueue("dated", { schema: z.object({ at: z.date() }) });
  for (const [writing, cause] of [
    [() => outbox(pool).send(dated, { at: new Date() }), "would arrive"],
    [() => outbox(pool).send("q", Buffer.alloc(2 ** 24 + 1)), "16777216 bytes"],
    [() => outbox(pool).publish("e", "é".repeat(128), 1), "routing key"],
    [async () => outbox(pool, { key: 7 }), "'key'"],
    [async () => outbox(url), "query"],
  ]) {
    await expect(writing()).rejects.toMatchObject({
      code: "invalid_argument",
      message: expect.stringContaining(cause),
    });
  }
});
