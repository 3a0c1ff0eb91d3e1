// Times the console in Chromium, from an action until its result is in the page. Usage: many-queues.js [COUNT]
import { loadavg } from "node:os";
import { startWarren } from "@warrenmq/testkit";
import { launchBrowser } from "../test/browser.js";

const ROUNDS = 7;
const count = Number(process.argv[2] ?? 10_000);
const nameOf = (index) => `tenant.${String(index).padStart(6, "0")}`;
const someQueue = (round) => nameOf(Math.floor((count * (round + 1)) / (ROUNDS + 1)));

async function declareQueues(url) {
  const names = Array.from({ length: count }, (_, index) => nameOf(index));
  const definitions = {
    queues: names.map((name) => ({ name, durable: true, auto_delete: false })),
    exchanges: [{ name: "events", type: "topic", durable: true, auto_delete: false }],
    bindings: names.map((name) => ({
      source: "events",
      destination: name,
      destination_type: "queue",
      routing_key: `${name}.#`,
    })),
  };
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  const reply = await fetch(`${url}/api/definitions/%2F`, {
    method: "POST",
    headers,
    body: JSON.stringify(definitions),
  });
  if (!reply.ok) throw new Error(await reply.text());
}

/** Runs in the page: goes to `hash` or types `typed`, and gives the time until a `tag` shows `text`. */
async function timeAction({ hash, typed, tag, text }) {
  const startedAt = performance.now();
  if (hash) location.hash = hash;
  else Object.assign(document.querySelector("[type=search]"), { value: typed }).dispatchEvent(new Event("input"));
  while (![...document.querySelectorAll(tag)].some((element) => element.textContent.includes(text))) {
    if (performance.now() - startedAt > 60_000) throw new Error(`no ${tag} showed ${text}`);
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - startedAt;
}

const elsewhere = { hash: "#/policies", tag: "p", text: "No policies" };
const queueList = { hash: "#/queues", tag: "td", text: nameOf(0) };
const routing = { hash: "#/routing", tag: "output", text: "No queue" };

const CASES = [
  ["Open the queue list", elsewhere, () => queueList],
  ["Search it", queueList, (name) => ({ typed: name, tag: "td", text: name })],
  ["Open a queue", elsewhere, (name) => ({ hash: `#/queues/%2F/${name}`, tag: "code", text: name })],
  ["Trace a routing key", routing, (name) => ({ typed: name, tag: "output", text: name })],
  ["Sort by ready messages", elsewhere, () => ({ ...queueList, hash: "#/queues?sort=messages_ready&descending=1" })],
  ["Open the overview", elsewhere, () => ({ hash: "#/", tag: "dd", text: count.toLocaleString("en") })],
];

const warren = await startWarren();
const browser = await launchBrowser();
try {
  await declareQueues(warren.httpUrl);
  const page = await browser.newPage();
  await page.goto(warren.httpUrl);
  for (const label of ["Username", "Password"]) await page.getByLabel(label).fill("guest");
  await page.keyboard.press("Enter");
  for (const [title, from, action] of CASES) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      await page.evaluate(timeAction, from);
      // Lets the reads of the page just left finish.
      await page.waitForTimeout(500);
      times.push(await page.evaluate(timeAction, action(someQueue(round))));
    }
    console.log(`${title}: ${Math.round(times.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)])} ms`);
  }
  console.log(`Medians of ${ROUNDS} at ${count} queues; load average ${loadavg()[0]}`);
} finally {
  await Promise.all([browser.close(), warren.stop()]);
}
