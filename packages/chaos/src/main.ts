import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { mapInBatches } from "@warrenmq/base";
import { killWithParent } from "@warrenmq/testkit";
import { Command, InvalidArgumentError, Option } from "commander";
import { FAULTS, faultsFor, type LedgerOptions, type LedgerResult, RESUME_LIMIT_MS } from "./conductor.js";
import { KINDS, type Redis } from "./faults/fault.js";
import { type Findings, VIOLATIONS } from "./ledger/checker.js";
import { MEGABYTE } from "./memory.js";
import { runSoak } from "./soak.js";

const LEDGER_MAIN = new URL("./ledger-main.js", import.meta.url);
const UNSAFE_FAULTS = ["slow fsync", "kill Redis during a slow fsync"];

interface Flags {
  deployment: Redis["kind"][];
  parallel: number;
  seed: string;
  faults: number;
  messages: number;
  rate: number;
  width: number;
  only?: string[];
  unsafe?: boolean;
  soak?: number;
}

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number from ${least}.`);
    return Number(text);
  };
}

const program = new Command("npm run chaos --")
  .description("Injects faults under load, and checks that nothing confirmed was lost. Exits with 1 if a check fails.")
  .addOption(new Option("--deployment <kinds...>", "where to run").choices(KINDS).default(KINDS))
  .option(
    "--parallel <count>",
    "deployments at a time; each wants two cores",
    atLeast(1),
    Math.max(1, availableParallelism() >> 1),
  )
  .option("--seed <text>", "repeats the order and choices of faults", "1")
  .option("--faults <count>", "at least this many, over all deployments", atLeast(1), 300)
  .option("--messages <count>", "at least this many confirmed, over all deployments", atLeast(0), 0)
  .option("--rate <count>", "messages published a second, on each deployment", atLeast(500), 500)
  .option("--width <count>", "servers, and publishers and consumers of each protocol", atLeast(1), 2)
  .addOption(new Option("--only <faults...>", "use only these faults").choices(FAULTS.map(({ name }) => name)))
  .option("--unsafe", "one Redis with `appendfsync everysec`, to see the checks fail")
  .option("--soak <minutes>", "no faults: churn connections and queues on the first deployment", atLeast(1));
const flags = program.parse().opts<Flags>();

/** Prints the findings, and says whether they are clean. */
function show(title: string, findings: Findings, incidents: readonly string[]): boolean {
  const { confirmed, unconfirmed, deliveries, repeats, violations, examples } = findings;
  console.log(`\n${title}`);
  console.table({ confirmed, unconfirmed, deliveries, repeats, ...violations });
  for (const line of [...examples, ...incidents]) console.log(line);
  return incidents.length === 0 && VIOLATIONS.every((kind) => violations[kind] === 0);
}

function showResumptions(results: readonly LedgerResult[]): boolean {
  const all = results.flatMap((result) => result.resumptions).sort((a, b) => a.afterMs - b.afterMs);
  const rows = FAULTS.flatMap(({ name }) => {
    const times = all.filter(({ fault }) => fault === name).map(({ afterMs }) => afterMs);
    return times.length > 0
      ? [[name, { faults: times.length, medianMs: times[times.length >> 1], slowestMs: times.at(-1) }]]
      : [];
  });
  console.log("\nFrom Redis being writable until every consumer has newly published messages");
  console.table(Object.fromEntries(rows));
  return all.every(({ afterMs }) => afterMs <= RESUME_LIMIT_MS);
}

/**
 * Most of a fault is waiting, so deployments can run side by side. Each has a process of its own, where its proxies are
 * not held up by another's audit. Gives nothing if that process fails, which it explains itself.
 */
async function runApart(options: Omit<LedgerOptions, "log">): Promise<LedgerResult | undefined> {
  const child = fork(LEDGER_MAIN, [JSON.stringify(options)]);
  killWithParent(child);
  let result: LedgerResult | undefined;
  child.on("message", (message: LedgerResult) => {
    result = message;
  });
  await once(child, "close");
  return result;
}

async function ledger(): Promise<boolean> {
  const only = flags.only ?? (flags.unsafe ? UNSAFE_FAULTS : undefined);
  const wanted = flags.unsafe ? (["single"] as const) : flags.deployment;
  const kinds = wanted.filter((kind) => faultsFor(kind, only).length > 0);
  if (kinds.length === 0) program.error("None of those faults suits those deployments.");
  const share = { faults: Math.ceil(flags.faults / kinds.length), messages: flags.messages / kinds.length };
  const results = await mapInBatches(kinds, flags.parallel, (deployment) =>
    runApart({ ...flags, ...share, deployment, only }),
  );
  const verdicts = results.map(
    (result, index) =>
      result !== undefined &&
      show(`${kinds[index]}: ${result.resumptions.length} faults`, result.findings, result.incidents),
  );
  return showResumptions(results.filter((result) => result !== undefined)) && verdicts.every(Boolean);
}

async function soak(minutes: number): Promise<boolean> {
  const deployment = flags.deployment[0] ?? "single";
  const { findings, incidents, churned, memory } = await runSoak({ ...flags, deployment, minutes });
  console.log("Median memory in each quarter of the run, in MB");
  const inMegabytes = (bytes: number): number => Number((bytes / MEGABYTE).toFixed(1));
  console.table(Object.fromEntries([...memory].map(([name, quarters]) => [name, quarters.map(inMegabytes)])));
  return show(`${deployment}: ${churned} connections and queues came and went`, findings, incidents);
}

const passed = await (flags.soak ? soak(flags.soak) : ledger());
console.log(passed ? "\nPassed." : "\nFAILED.");
process.exitCode = passed ? 0 : 1;
