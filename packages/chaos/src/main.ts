import { Command, InvalidArgumentError, Option } from "commander";
import { FAULTS, faultsFor, type LedgerResult, RESUME_LIMIT_MS, runLedger } from "./conductor.js";
import { KINDS, type Redis } from "./faults/fault.js";
import { type Findings, VIOLATIONS } from "./ledger/checker.js";
import { MEGABYTE } from "./memory.js";
import { runSoak } from "./soak.js";

const UNSAFE_FAULTS = ["slow fsync", "kill Redis during a slow fsync"];

interface Flags {
  deployment: Redis["kind"][];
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
  .option("--seed <text>", "repeats the order and choices of faults", "1")
  .option("--faults <count>", "at least this many, over all deployments", atLeast(1), 210)
  .option("--messages <count>", "at least this many confirmed, over all deployments", atLeast(0), 5_000_000)
  .option("--rate <count>", "messages published a second", atLeast(500), 8000)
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

async function ledger(): Promise<boolean> {
  const only = flags.only ?? (flags.unsafe ? UNSAFE_FAULTS : undefined);
  const wanted = flags.unsafe ? (["single"] as const) : flags.deployment;
  const kinds = wanted.filter((kind) => faultsFor(kind, only).length > 0);
  if (kinds.length === 0) program.error("None of those faults suits those deployments.");
  const share = { faults: Math.ceil(flags.faults / kinds.length), messages: flags.messages / kinds.length };
  const results: LedgerResult[] = [];
  let isClean = true;
  for (const deployment of kinds) {
    const result = await runLedger({ ...flags, ...share, deployment, only, log: console.log });
    results.push(result);
    isClean = show(`${deployment}: ${result.resumptions.length} faults`, result.findings, result.incidents) && isClean;
  }
  return showResumptions(results) && isClean;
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
