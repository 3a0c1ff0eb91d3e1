import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { FLOWS, flowNumber, queuesOf } from "../dist/flows.js";
import { check } from "../dist/ledger/checker.js";
import { Journal } from "../dist/ledger/journal.js";

const PUBLISHER = 1;
const CONSUMER = 2;
const OPERATOR = 3;
const ACTORS = {
  sent: PUBLISHER,
  confirmed: PUBLISHER,
  refused: PUBLISHER,
  cancelled: OPERATOR,
  purging: OPERATOR,
  removed: OPERATOR,
};
const always = { name: "a fault", from: 0, to: Infinity, victims: [] };

/**
 * Checks a story such as "sent 0, confirmed 0, wait 50, acked 0 again", and gives the violations that it has.
 * `queue` has the figures of the flow's first queue.
 */
function violationsOf(flowName, story, { episodes = [], queue = undefined } = {}) {
  const directory = mkdtempSync(join(tmpdir(), "warren-checker-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  vi.useFakeTimers({ toFake: ["hrtime"] });
  onTestFinished(() => void vi.useRealTimers());
  const fileOf = (actor) => join(directory, String(actor));
  const writers = new Map([PUBLISHER, CONSUMER, OPERATOR].map((actor) => [actor, new Journal(fileOf(actor))]));
  const flow = flowNumber(flowName);
  for (const step of story.split(", ")) {
    const [event, number, again] = step.split(" ");
    vi.advanceTimersByTime(event === "wait" ? Number(number) : 1);
    if (event === "wait") continue;
    const journal = writers.get(ACTORS[event] ?? CONSUMER);
    journal.add(event, { flow, publisher: PUBLISHER, sequence: Number(number) }, 0, !!again);
    journal.flush();
  }
  const journals = new Map(writers.keys().map((actor) => [actor, readFileSync(fileOf(actor))]));
  const queues = new Map(queue ? [[queuesOf(FLOWS[flow])[0].queue, { left: 0, acked: 0, ...queue }]] : []);
  const { violations } = check({ journals, episodes, queues });
  return Object.keys(violations).filter((kind) => violations[kind] > 0);
}

const one = "sent 0, confirmed 0";
const each = (event, count) => Array.from({ length: count }, (_, sequence) => `${event} ${sequence}`).join(", ");
const seventeen = each("sent", 17);

test.each([
  ["work.a", `${one}, acked 0`, {}, []],
  ["work.a", "sent 0, sent 1, acked 1", {}, []],
  ["work.a", one, {}, ["lost"]],
  ["retried", `${one}, failed 0`, {}, ["lost"]],
  ["work.a", one, { queue: { left: 1, enqueued: 1 } }, ["stranded"]],
  ["work.a", "acked 0", {}, ["unexpected"]],
  ["work.a", "sent 0, refused 0, acked 0", {}, ["unexpected"]],
  ["work.a", "sent 0, garbled 0", {}, ["unexpected"]],
  ["unbound", `${one}, garbled 0`, {}, ["unexpected"]],
  ["work.a", `${one}, acked 0, acked 0`, {}, ["enqueuedTwice"]],
  ["work.a", `${one}, acked 0`, { queue: { left: 0, enqueued: 2 } }, ["enqueuedTwice"]],
  ["work.a", "sent 0, sent 1, acked 1, acked 0", {}, ["outOfOrder"]],
  ["work.a", "sent 0, sent 1, acked 1, acked 0 again", {}, []],
  ["keyed", `${seventeen}, confirmed 0, failed 0, acked 16, acked 0 again`, {}, ["outOfOrder"]],
  ["keyed", `${seventeen}, confirmed 0, failed 0, acked 1, acked 0 again, acked 16`, {}, []],
  ["work.a", `${one}, acked 0, acked 0 again`, { episodes: [always] }, ["unexplainedRedelivery"]],
  ["work.a", `${one}, acked 0, acked 0 again`, { episodes: [{ ...always, victims: [CONSUMER] }] }, []],
  ["work.a", `${one}, acked 0, acked 0 again`, { episodes: [{ ...always, failedOver: true }] }, []],
  ["delayed", `${one}, acked 0`, {}, ["deliveredEarly"]],
  [
    "work.a",
    `${one}, acked 0`,
    { episodes: [{ ...always, slowFsync: { from: 0, to: Infinity, delayMs: 60_000 } }] },
    ["confirmedBeforeFsync"],
  ],
  ["throttled", `${each("sent", 20)}, ${each("acked", 20)}`, {}, ["overRate"]],
  ["throttled", `${each("sent", 20)}, wait 400, ${each("acked", 20)}`, {}, []],
  ["capped", `${each("sent", 7)}, ${each("began", 7)}, ${each("acked", 7)}`, {}, ["overConcurrency"]],
  ["capped", `${each("sent", 7)}, ${each("began", 6)}, ${each("acked", 6)}, began 6, acked 6`, {}, []],
  ["moved", `${one}, removed 1, acked 0`, { queue: { enqueued: 1 } }, []],
  ["moved", `${one}, removed 2, acked 0`, { queue: { enqueued: 1 } }, ["miscounted"]],
  ["moved", `${one}, removed 1`, { queue: { enqueued: 1 } }, ["lost"]],
  ["replayed", `${one}, rejected 0, removed 1, acked 0`, { queue: { enqueued: 1 } }, []],
  ["replayed", `${one}, rejected 0, removed 0, acked 0`, { queue: { enqueued: 1 } }, ["miscounted"]],
  ["replayed", `${one}, rejected 0, removed 1`, { queue: { enqueued: 1 } }, ["lost"]],
  ["purged", `${one}, purging 0, removed 1`, { queue: { enqueued: 1 } }, []],
  ["purged", `${one}, purging 0, removed 2`, { queue: { enqueued: 1 } }, ["miscounted"]],
  ["purged", `${one}, purging 0, removed 0, wait 300, acked 0`, {}, ["unexpected"]],
  ["purged", `purging 0, ${one}, removed 0, wait 300, acked 0`, {}, []],
  ["cancelled", `${one}, cancelled 0`, { queue: { enqueued: 1 } }, []],
  ["cancelled", `${one}, cancelled 0, cancelled 0`, {}, ["miscounted"]],
  [
    "cancelled",
    `${one}, cancelled 0, wait 300, acked 0`,
    { episodes: [{ ...always, failedOver: true }] },
    ["unexpected"],
  ],
  ["cancelled", `${one}, wait 300, acked 0, cancelled 0`, {}, ["unexpected"]],
  ["cancelled", `${one}, wait 300, acked 0, cancelled 0`, { episodes: [{ ...always, failedOver: true }] }, []],
])("case %#: %s", (flow, story, circumstances, expected) => {
  expect(violationsOf(flow, story, circumstances)).toEqual(expected);
});
