import { readFile } from "node:fs/promises";
import { eventually } from "@warrenmq/testkit";
import { connect } from "@warrenmq/worker-sdk";
import amqp from "amqplib";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { answer, api, page, press, sees, showsFigure, signIn, warren } from "./visit.js";

const dialog = () => page.getByRole("dialog");
const pressInRow = (row: string | RegExp, name: string) =>
  page.getByRole("row", { name: row }).getByRole("button", { name, exact: true }).first().click();
const back = () => dialog().getByRole("button", { name: "Back" }).click();
const readyIn = async (queue: string) => (await api.get(`/queues/%2F/${queue}`)).messages_ready;
/** Brings on the next poll, or the end of a wait for the server. */
const skip = (ms: number) => page.clock.fastForward(ms);

async function fill(queue: string, messages: number, settings = {}) {
  await api.put(`/queues/%2F/${queue}`, { arguments: settings });
  await Promise.all(Array.from({ length: messages }, (_, index) => api.publish("%2F", queue, `m${index}`)));
}

async function becomeUser(name: string, password = name) {
  await page.getByRole("button", { name: "Sign out" }).click();
  await signIn(name, password);
  await page.getByRole("navigation").waitFor();
}

/** Holds back the page's requests to an address until the returned function is called. */
async function holdBack(address: string) {
  const { promise, resolve } = Promise.withResolvers<void>();
  await page.route(address, (route) => promise.then(() => route.continue()));
  onTestFinished(() => page.unrouteAll({ behavior: "ignoreErrors" }));
  return resolve;
}

beforeAll(async () => {
  await api.put("/vhosts/staging");
  await page.clock.install();
  await page.goto("/");
  await signIn("guest", "guest");
  await sees("Healthy");
});

describe("what destroys or widens is shown first", () => {
  test("a policy needs a pattern, names its matches, and counts what it would drop", async () => {
    await fill("cut.me", 5);
    await page.goto("/#/policies");
    await press("New policy");
    await dialog().getByLabel("Add a setting").selectOption("Length limit");
    await answer({ Name: "cap", "Length limit": "2" });
    expect(await dialog().locator("input:invalid").getAttribute("name")).toBe("pattern");
    await dialog().getByLabel("Pattern").fill("^cut");
    await sees("Matches 1 queue: cut.me");
    await dialog().getByRole("button", { name: "Save" }).dblclick({ delay: 60 });
    await sees("from 1 queue in /: cut.me (3 of 5)");
    expect(await readyIn("cut.me")).toBe(5);
    await answer();
    await sees("Policy saved.");
    expect(await readyIn("cut.me")).toBe(2);
  });

  test("deleting a policy warns of the stricter one that takes over", async () => {
    await api.put("/policies/%2F/tight", { pattern: "^cut", priority: -1, definition: { "max-length": 1 } });
    await pressInRow(/^cap/, "Delete");
    await sees("That changes 1 queue: cut.me");
    await answer();
    await sees("cut.me (1 of 2)");
    await back();
  });

  test("a grant starts from the user's permissions in the chosen vhost", async () => {
    await api.put("/users/narrow", { password: "narrow", tags: "management" });
    await api.put("/permissions/staging/narrow", { configure: "", write: "^mine$", read: "^mine$" });
    await page.goto("/#/users");
    await page.getByRole("combobox", { name: "Virtual host" }).selectOption("staging");
    await pressInRow(/^narrow management/, "Grant");
    await sees("Read consumes, moves and purges");
    expect(await dialog().getByLabel("Write").inputValue()).toBe("^mine$");
    await answer({ Read: ".*" });
    await sees("Read goes from ^mine$ to .*");
    await dialog().getByRole("button", { name: "Look only" }).click();
    await answer();
    await sees("Permissions saved.");
    expect(await api.get("/permissions/staging/narrow")).toMatchObject({ configure: "", write: "", read: "" });
    await page.getByRole("combobox", { name: "Virtual host" }).selectOption("");
  });

  test("the only administrator is warned before locking themselves out", async () => {
    await pressInRow(/^guest administrator/, "Delete");
    await answer();
    await sees("You are the only administrator.");
    await back();
    await pressInRow(/^guest administrator/, "Edit");
    await dialog().getByRole("checkbox", { name: "administrator" }).uncheck();
    await answer();
    await sees("You are the only administrator.");
    await back();
  });

  test("a purge and a vhost's deletion count their messages", async () => {
    await api.put("/vhosts/doomed");
    await api.put("/queues/doomed/q", {});
    for (const headers of [{}, { "x-delay": 3_600_000 }]) await api.publish("doomed", "q", "m", { headers });
    await page.goto("/#/queues/doomed/q");
    await press("Purge");
    await sees("In virtual host doomed");
    await sees("dropped for good: 1 ready, 1 delayed.");
    await answer();
    await sees("Purged 2 messages.");
    for (const headers of [{}, { "x-delay": 3_600_000 }]) await api.publish("doomed", "q", "m", { headers });
    await page.goto("/#/users");
    await skip(5000);
    await pressInRow(/^doomed Delete/, "Delete");
    await sees("Its 1 queue with 2 messages");
    await answer();
    await sees("Virtual host deleted.");
  });
});

describe("results say what happened", () => {
  test("a name is trimmed and not taken twice, and a setting that does nothing is pointed out", async () => {
    await page.goto("/#/queues");
    await press("New queue");
    await answer({ Name: "cut.me " });
    await sees("That name is taken.");
    await answer({ Name: "fresh", Arguments: '{"x-ttl": 5}' });
    await sees("Warren has no setting x-ttl");
    await dialog().getByLabel("Arguments").fill("");
    await dialog().getByLabel("Add a setting").selectOption("Deduplication window");
    await dialog().getByLabel("Deduplication window (ms)").fill("3660000");
    await sees("1 h 1 min");
    await answer();
    await sees("by message id, within 1 h 1 min");
  });

  test("a duplicate is not called published, and a number is not rounded", async () => {
    await press("Publish");
    await answer({ "Message id": "7", Headers: '{"id": 1234567890123456789}' });
    await sees("a number this large would be rounded");
    await answer({ Headers: "" });
    await sees("Message published to 1 queue.");
    await press("Publish");
    await answer({ "Message id": "7" });
    await sees("Dropped by fresh, as a duplicate.");
    await back();
  });

  test("a publish that one queue of two refused is not offered again", async () => {
    await fill("full", 1, { "x-max-length": 1, "x-overflow": "reject-publish" });
    await fill("roomy", 0);
    for (const queue of ["full", "roomy"]) await api.post(`/bindings/%2F/e/amq.fanout/q/${queue}`, {});
    await page.goto("/#/routing?vhost=%2F&exchange=amq.fanout");
    await press("Publish");
    await answer();
    await sees(/Refused by full.*would double it/);
    expect(await dialog().count()).toBe(0);
  });

  test("a move stops at the length limit, and a replay leaves what has no queue", async () => {
    await fill("orphans", 0);
    await fill("short", 0, { "x-max-length": 1 });
    await fill("was", 3, { "x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orphans" });
    await eventually(async () => (await readyIn("orphans")) === 3);
    await api.delete("/queues/%2F/was");
    await page.goto("/#/queues/%2F/orphans");
    await press("Replay dead letters");
    await answer();
    await sees("Replayed 0 messages. Left 3 that never died, or whose queue is gone.");
    await back();
    await press("Move");
    await answer({ "To queue": "short" });
    await sees("Moved 1 message. Others stay here, for lack of room in short.");
  });

  test("editing a user who was deleted does not bring them back", async () => {
    await api.put("/users/gone", { password: "gone", tags: "" });
    await page.goto("/#/users");
    await pressInRow(/^gone/, "Edit");
    await api.delete("/users/gone");
    await answer({ Password: "again" });
    await sees("It has been deleted in the meantime.");
    await back();
  });

  test("a schedule says that it reaches no queue, and can be edited", async () => {
    await api.put("/schedules/%2F/hourly", { every_ms: 3_660_000, routing_key: "nowhere", payload: "tick" });
    await page.goto("/#/schedules");
    await page.getByRole("row", { name: /every 1 h 1 min.*reaches no queue/ }).waitFor();
    await pressInRow(/hourly/, "Edit");
    await answer({ "Routing key": "roomy", Headers: '{"kind": "sales"}' });
    await page.getByRole("row", { name: /roomy in \d/ }).waitFor();
    expect(await api.get("/schedules/%2F/hourly")).toMatchObject({
      payload: "tick",
      properties: { headers: { kind: "sales" } },
    });
  });
});

describe("what is failing", () => {
  test("the overview leads to retrying and dead messages, their errors and attempts", async () => {
    const broker = await connect(warren.redisUrl, { logger: false });
    onTestFinished(() => broker.close());
    await broker.declareQueue("charges", { retry: { maxAttempts: 2, initialDelayMs: 1 } });
    await broker.declareQueue("mail", { retry: { maxAttempts: 5, initialDelayMs: 3_600_000 } });
    for (const reason of ["card declined", "card declined", "no such account"]) await broker.send("charges", reason);
    await broker.send("mail", "relay down");
    for (const queue of ["charges", "mail"]) await broker.consume(queue, ({ body }) => Promise.reject(new Error(body)));
    await eventually(async () => (await readyIn("charges.dead")) === 3);

    await page.goto("/#/");
    await showsFigure("Dead", "3");
    await showsFigure("Retrying", "1");
    await sees(/free\s*publishers wait below/);
    await page.getByRole("region", { name: "Failing most" }).getByRole("link", { name: "charges.dead" }).click();
    await page.getByRole("row", { name: "card declined charges 2" }).waitFor();
    await page.locator("summary", { hasText: "no such account" }).click();
    await sees("Out of attempts in charges");
    await page.locator(".links").getByRole("link", { name: "charges" }).click();
    await sees("Dead letters go to charges.dead");
    await page.goto("/#/queues/%2F/mail");
    await sees("1 failed attempt");
  });

  test("a replayed message no longer looks dead", async () => {
    await page.goto("/#/queues/%2F/charges.dead");
    await press("Replay dead letters");
    await answer();
    await sees("Replayed 3 messages.");
    await page.goto("/#/queues/%2F/charges");
    await page.locator("summary").first().click();
    await sees("Died earlier");
    expect(await page.locator(".badge.bad").count()).toBe(0);
  });

  test("messages show as they arrive, expired and delayed ones as such, and long ones whole", async () => {
    await fill("odd", 0);
    await page.goto("/#/queues/%2F/odd");
    await sees("No message is waiting.");
    const long = `${"x".repeat(30_000)}the end`;
    await api.publish("%2F", "odd", long);
    await api.publish("%2F", "odd", "brief", { expiration: "60000" });
    await api.publish("%2F", "odd", "later", { headers: { "x-delay": 3_600_000 } });
    await skip(2000);
    await page.locator("summary").first().click();
    await press("Show whole body");
    await sees(/the end$/);
    const [download] = await Promise.all([page.waitForEvent("download"), press("Download body")]);
    expect(await readFile(await download.path(), "utf8")).toBe(long);
    await press("Refresh");
    await sees("brief");
    await page.clock.setSystemTime(Date.now() + 120_000);
    await skip(2000);
    await sees(/^expired$/);
    await press("Delayed (1)");
    await page.locator("summary", { hasText: "later" }).click();
    await sees("Due");
    expect(await page.getByText("Enqueued").count()).toBe(0);
  });
});

describe("routing", () => {
  test("goes by a hashed property, and lights nothing for an internal exchange", async () => {
    await api.put("/exchanges/%2F/shards", { type: "x-consistent-hash", arguments: { "hash-property": "message_id" } });
    for (const queue of ["shard-a", "shard-b"]) {
      await fill(queue, 0);
      await api.post(`/bindings/%2F/e/shards/q/${queue}`, { routing_key: "1" });
    }
    await page.goto("/#/routing?vhost=%2F&exchange=shards");
    const reached = new Set();
    for (let id = 0; reached.size < 2; id++) {
      const before = await readyIn("shard-a");
      await api.publish("%2F", "", "m", { message_id: `${id}` }, "shards");
      const queue = (await readyIn("shard-a")) > before ? "shard-a" : "shard-b";
      await page.getByLabel("message_id").fill(`${id}`);
      await sees(`Goes to 1 queue: ${queue}`);
      reached.add(queue);
    }
    await api.put("/exchanges/%2F/inner", { type: "fanout", internal: true });
    await api.post("/bindings/%2F/e/inner/q/roomy", {});
    await page.goto("/#/routing?vhost=%2F&exchange=inner");
    await skip(10_000);
    await sees("This exchange is internal");
    expect(await page.locator("g.reached").count()).toBe(0);
  });

  test("binds and unbinds, even the key of one dot", async () => {
    await page.goto("/#/routing?vhost=%2F&exchange=amq.direct");
    for (const result of ["Binding added.", "That binding was there already."]) {
      await press("Bind");
      await answer({ Name: "roomy", "Routing key": "." });
      await sees(result);
    }
    await press("Unbind");
    await sees("Messages that only . matches");
    await answer();
    await sees("Nothing is bound to it.");
  });

  test("keeps wide names in their boxes and the lit route in view, and drops it for a new key", async () => {
    const wide = "订单处理队列华东区域一号";
    for (const [index, name] of [...Array.from({ length: 24 }, (_, at) => `tenant-${at}`), wide].entries()) {
      await api.put(`/queues/staging/${encodeURIComponent(name)}`, {});
      const binding = { routing_key: `company.division.region.orders.${index}` };
      await api.post(`/bindings/staging/e/amq.topic/q/${encodeURIComponent(name)}`, binding);
    }
    await page.goto("/#/routing?vhost=staging&exchange=amq.topic&key=company.division.region.orders.24");
    await sees(`Goes to 1 queue: ${wide}`);
    const [name, caption] = await Promise.all(
      (await page.getByLabel(`queue ${wide}`).locator("text").all()).map((text) => text.boundingBox()),
    );
    expect(name.x + name.width).toBeLessThan(caption.x);
    expect(name.y).toBeLessThan(page.viewportSize().height);
    expect(new Set(await page.locator("text.key").allTextContents()).size).toBe(25);

    await holdBack("**/route");
    await page.getByLabel("Routing key").fill("other");
    await page.locator("g.reached").waitFor({ state: "detached" });
  });
});

describe("context", () => {
  test("a late reply leaves the next dialog and its draft alone", async () => {
    await page.goto("/#/users");
    const release = await holdBack("**/api/vhosts/slow");
    await press("New virtual host");
    await answer({ Name: "slow" });
    await back();
    await press("New user");
    await dialog().getByLabel("Name").fill("draft");
    release();
    await sees("Virtual host added.");
    expect(await dialog().getByLabel("Name").inputValue()).toBe("draft");
  });

  test("a dialog ends with its page, and a queue's page with its vhost", async () => {
    await page.goto("/#/queues/%2F/roomy");
    await dialog().waitFor({ state: "detached" });
    await page.getByRole("combobox", { name: "Virtual host" }).selectOption("staging");
    await page.getByRole("heading", { name: "Queues" }).waitFor();
    await page.getByRole("combobox", { name: "Virtual host" }).selectOption("");
  });

  test("connections are found by client and user, and named before they are closed", async () => {
    const connection = await amqp.connect(warren.amqpUrl, { clientProperties: { connection_name: "invoicer" } });
    onTestFinished(() => connection.close());
    for (const search of ["invoicer", "guest", "amqplib"]) {
      await eventually(async () => (await api.get(`/connections?search=${search}`)).length === 1);
    }
    await page.goto("/#/connections?search=guest");
    await pressInRow(/invoicer/, "Close");
    await sees("Close the connection of invoicer?");
    await back();
  });

  test("a monitoring user is told what is left out, and access changes without a reload", async () => {
    await api.put("/users/watcher", { password: "watcher", tags: "monitoring" });
    await becomeUser("watcher");
    await page.goto("/#/");
    await sees(/Not listed: \d+ queues where you have no permissions/);
    expect(await page.getByText("No queues yet").count()).toBe(0);
    await page.goto("/#/users");
    await sees("This page needs the administrator tag.");
    await api.put("/permissions/staging/watcher", { configure: "", write: "", read: "" });
    await page.goto("/#/connections");
    await skip(5000);
    await page.getByRole("combobox", { name: "Virtual host" }).waitFor();
    await sees("in all virtual hosts");
  });

  test("a login's end is explained, and takes its dialog with it", async () => {
    await page.goto("/#/queues");
    await press("New queue");
    await api.put("/users/watcher", { password: "watcher", tags: "" });
    await skip(5000);
    await sees(/no longer has a tag|was changed or deleted/);
    await signIn("guest", "guest");
    await page.getByRole("heading", { name: "Queues" }).waitFor();
    expect(await dialog().count()).toBe(0);
  });
});

test("Sign out and row actions are in reach on a phone", async () => {
  const desktop = page.viewportSize();
  onTestFinished(() => page.setViewportSize(desktop));
  await page.goto("/#/users");
  await page.setViewportSize({ width: 844, height: 390 });
  await page.getByRole("button", { name: "Sign out" }).click({ trial: true });
  await page.setViewportSize({ width: 390, height: 844 });
  const { x, width } = await page.getByRole("button", { name: "Revoke" }).first().boundingBox();
  expect(x + width).toBeLessThan(390);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
});

test.for(["pid", "redisPid"])("the overview is visibly stale while the process at %s is frozen", async (which) => {
  await page.goto("/#/");
  await sees("Healthy");
  await sees(/^running$/);
  process.kill(warren[which], "SIGSTOP");
  try {
    await eventually(async () => {
      await skip(4000);
      return page.getByText(/Not live.*Figures are from/).isVisible();
    });
    expect(await page.getByText(/^(Healthy|running)$/).count()).toBe(0);
  } finally {
    process.kill(warren[which], "SIGCONT");
  }
  await sees("Healthy");
});
