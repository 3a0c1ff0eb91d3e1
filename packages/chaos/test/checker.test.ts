import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { flowNumber } from "../dist/flows.js";
import { check } from "../dist/ledger/checker.js";
import { Journal } from "../dist/ledger/journal.js";

const PUBLISHER = 1;
const CONSUMER = 2;
const always = { name: "a fault", from: 0, to: Infinity, victims: [] };

/** Checks a story such as "sent 0, confirmed 0, acked 0 again", and gives the violations that it has. */
function violationsOf(flowName, story, { episodes = [], queue = undefined } = {}) {
  const directory = mkdtempSync(join(tmpdir(), "warren-checker-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const fileOf = (actor) => join(directory, String(actor));
  const [publisher, consumer] = [new Journal(fileOf(PUBLISHER)), new Journal(fileOf(CONSUMER))];
  for (const step of story.split(", ")) {
    const [event, sequence, again] = step.split(" ");
    const journal = ["sent", "confirmed", "refused"].includes(event) ? publisher : consumer;
    journal.add(event, { flow: flowNumber(flowName), publisher: PUBLISHER, sequence: Number(sequence) }, 0, !!again);
    journal.flush();
  }
  const journals = new Map([PUBLISHER, CONSUMER].map((actor) => [actor, readFileSync(fileOf(actor))]));
  const { violations } = check({ journals, episodes, queues: new Map(queue ? [[flowName, queue]] : []) });
  return Object.keys(violations).filter((kind) => violations[kind] > 0);
}

const one = "sent 0, confirmed 0";
const seventeen = Array.from({ length: 17 }, (_, sequence) => `sent ${sequence}`).join(", ");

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
])("case %#: %s", (flow, story, circumstances, expected) => {
  expect(violationsOf(flow, story, circumstances)).toEqual(expected);
});
