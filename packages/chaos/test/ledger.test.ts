import { expect, test } from "vitest";
import { runLedger } from "../dist/conductor.js";

const short = { deployment: "single", seed: "ci", rate: 1500, width: 1, messages: 0, log() {} };

test("a short run of faults breaks no promise", { timeout: 120_000 }, async () => {
  const only = [
    "kill a worker",
    "kill a server",
    "tear a primary's log, and restart twice",
    "fill Redis",
    "cut links before the reply",
    "slow fsync",
    "flush the scripts",
  ];
  const { findings, incidents } = await runLedger({ ...short, only, faults: only.length });
  expect([...findings.examples, ...incidents]).toEqual([]);
  expect(findings.confirmed).toBeGreaterThan(1000);
});

test("the ledger catches a Redis that confirms before its fsync", { timeout: 120_000 }, async () => {
  const { findings } = await runLedger({ ...short, unsafe: true, only: ["kill Redis during a slow fsync"], faults: 1 });
  expect(findings.violations.confirmedBeforeFsync).toBeGreaterThan(0);
  expect(findings.violations.lost).toBeGreaterThan(0);
});
