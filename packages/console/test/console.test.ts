import { Bridges } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import { eventually } from "@warrenmq/testkit";
import amqp from "amqplib";
import { expect, test } from "vitest";
import { answer, api, page, press, sees, showsFigure, signIn, warren } from "./visit.js";

const MARKUP = '<img src=x onerror="document.title=1"> 100%/#?';

// The tests are one visit, in order.

test("signs in, keeps no password, and shows live totals", async () => {
  await page.goto("/");
  await signIn("guest", "wrong");
  await sees("Wrong username or password");
  await signIn("guest", "guest");
  await sees("Healthy");
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toMatch(/guest/);
  await api.put("/queues/%2F/live", {});
  await api.publish("%2F", "live", "one");
  await showsFigure("Ready", "1");
  expect(await page.locator("canvas").count()).toBe(2);
});

test("finds and opens a queue by keyboard alone", async () => {
  await Promise.all(Array.from({ length: 60 }, (_, index) => api.put(`/queues/%2F/job.${100 + index}`, {})));
  await page.keyboard.type("gq");
  await sees("1–50 of 61");
  await press("Next");
  await sees("51–61 of 61");
  await page.keyboard.type("/job.137");
  await sees("1 in all");
  const link = page.getByRole("link", { name: "job.137" });
  await eventually(async () => {
    await page.keyboard.press("Tab");
    return link.evaluate((element) => element === document.activeElement);
  });
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "job.137" }).waitFor();
  await page.goBack();
  await sees("1 in all");
});

test("shows names, headers and bodies as text", async () => {
  await page.goto("/#/queues");
  await press("New queue");
  await answer({ Name: MARKUP, Arguments: '{"x-retry-max-delay": 1}' });
  await sees("invalid arg 'x-retry-max-delay'");
  await answer({ Arguments: "" });
  await page.getByRole("heading", { name: MARKUP }).waitFor();
  await press("Publish");
  await answer({ Body: MARKUP, Headers: JSON.stringify({ [MARKUP]: MARKUP }) });
  await page.locator("summary").press("Enter");
  expect(await page.locator("pre").textContent()).toBe(MARKUP);
  expect(await page.locator("main img").count()).toBe(0);
  await press("Delete");
  await answer();
  await sees("Queue deleted, with 1 message.");
  await page.goto("/#/queues/%2F/.");
  await sees("A browser cannot address");
});

test("explains a dead letter and replays it", async () => {
  await api.put("/queues/%2F/dead", {});
  await api.put("/queues/%2F/billing", {
    arguments: { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" },
  });
  await api.publish("%2F", "billing", "invoice 7");
  await api.post("/queues/%2F/billing/get", { count: 1, ackmode: "reject_requeue_false", encoding: "auto" });
  await eventually(async () => (await api.get("/queues/%2F/dead")).messages === 1);
  await page.goto("/#/queues/%2F/dead");
  await page.locator("summary").press("Enter");
  await sees("Rejected by a consumer in billing");
  await press("Replay dead letters");
  await answer();
  await sees("Replayed 1 message.");
  await eventually(async () =>
    expect((await api.get("/queues/%2F/billing/messages")).items).toMatchObject([{ payload: "invoice 7" }]),
  );
});

test("shows a queue's features and consumers, cancels a delayed message, and pauses", async () => {
  const features = {
    "x-ordered-by": "customer",
    "x-dedup-window": 60_000,
    "x-rate-limit": 500,
    "x-max-concurrency": 4,
  };
  await api.put("/queues/%2F/keyed", { arguments: features });
  for (const message_id of ["1", "1", "2"])
    await api.publish("%2F", "keyed", "order", { message_id, headers: { customer: "c" } });
  await api.publish("%2F", "keyed", "reminder", { headers: { "x-delay": 3_600_000 } });
  const connection = await amqp.connect(warren.amqpUrl, { clientProperties: { connection_name: "order-worker" } });
  connection.on("error", () => {});
  const channel = await connection.createChannel();
  await new Promise((resolve) => channel.consume("keyed", resolve, { consumerTag: "holder" }));

  await page.goto("/#/queues/%2F/keyed");
  for (const text of ["one at a time for each customer", "500 per second", "4 in flight", "holder"]) await sees(text);
  await showsFigure("Waiting for key", "1");
  await showsFigure("Duplicates dropped", "1");
  await press("Delayed (1)");
  await page.locator("summary", { hasText: "reminder" }).press("Enter");
  await press("Cancel message");
  await answer();
  await showsFigure("Delayed", "0");
  await press("Pause");
  await sees(/^paused$/);

  await page.getByRole("link", { name: /->/ }).press("Enter");
  await sees("order-worker");
  await press("Close");
  await answer();
  await eventually(async () => (await api.get("/connections")).length === 0);
});

test("lights up the route of a typed key", async () => {
  await api.put("/exchanges/%2F/orders", { type: "topic" });
  await api.post("/bindings/%2F/e/orders/q/billing", { routing_key: "order.placed" });
  await api.post("/bindings/%2F/e/orders/e/amq.fanout", { routing_key: "*.paid" });
  await api.post("/bindings/%2F/e/amq.fanout/e/orders", {});
  await api.post("/bindings/%2F/e/amq.fanout/q/live", {});
  await page.goto("/#/routing");
  await sees("No queue would get this message.");
  await page.getByLabel("Routing key").fill("order.paid");
  await sees("Goes to 1 queue: live");
  const lit = await page.locator("a.reached title").allTextContents();
  expect(lit.toSorted()).toEqual(["amq.fanout", "live", "orders"]);
});

test("follows the system's theme until one is chosen", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).not.toBe(light);
  await page.getByRole("button", { name: "Switch theme" }).press("Enter");
  await page.reload();
  await sees("Goes to 1 queue");
  expect(await background()).toBe(light);
});

test("shows a bridge, and adds a schedule and a policy", async () => {
  const broker = await Broker.open(warren.redisUrl, { role: "tool" });
  await new Bridges(broker).set({
    vhost: "/",
    name: "old",
    direction: "from-bullmq",
    exchange: "orders",
    bullmq_queue: "jobs",
  });
  await broker.close();
  await page.goto("/#/schedules");
  await page.getByRole("row", { name: /old exchange orders.*from BullMQ jobs/ }).waitFor();
  await press("New schedule");
  await answer({ Name: "new-year", "Cron pattern": "0 0 1 1 *", "Time zone": "Asia/Tokyo", "Routing key": "live" });
  await page.getByRole("row", { name: /new-year.*Asia\/Tokyo.*live in \d/ }).waitFor();
  await page.goto("/#/policies");
  await press("New policy");
  await answer({ Name: "cap", Pattern: "^live$", Definition: '{"max-length": 7}' });
  await sees("max-length=7");
  await page.goto("/#/queues/%2F/live");
  await sees("7 messages, then drop-head");
});

test("limits lists to the chosen vhost", async () => {
  await page.goto("/#/users");
  await press("New virtual host");
  await answer({ Name: "staging" });
  await sees("Virtual host added.");
  await api.put("/queues/staging/live", {});
  await page.goto("/#/queues?search=live");
  await sees("2 in all");
  await page.getByRole("combobox", { name: "Virtual host" }).selectOption("staging");
  await sees("1 in all");
});

test("adds a user, who sees only what their tag allows and is signed out when deleted", async () => {
  await page.goto("/#/users");
  await press("New user");
  await answer({ Name: "guest", Password: "oops" });
  await sees("That name is taken.");
  await page.getByRole("checkbox", { name: "management" }).check();
  await answer({ Name: "ada", Password: "pässword" });
  await page.getByRole("row", { name: "ada" }).getByRole("button", { name: "Grant" }).press("Enter");
  await answer({ Configure: "" });
  await sees("Permissions saved.");
  await page.getByRole("button", { name: "Sign out" }).press("Enter");
  await page.goto("/#/queues/staging/live");
  await signIn("ada", "pässword");
  await press("Delete");
  await answer();
  await sees(/refused for user 'ada'/);
  expect(await page.getByRole("link", { name: "Users" }).count()).toBe(0);
  await api.delete("/users/ada");
  await sees("your user was changed or deleted");
});
