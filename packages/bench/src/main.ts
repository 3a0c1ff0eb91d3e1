import { Brokers } from "./brokers/brokers.js";
import { catalogOf, chooses, type Entry } from "./catalog.js";
import { type Flags, readFlags } from "./flags.js";
import { LoadPool } from "./load/pool.js";
import { profilingArgs, summarizeProfiles } from "./profiles.js";
import { toMarkdown } from "./report/markdown.js";
import { newResultsFile, readResults, writeOutputs } from "./report/outputs.js";
import { isFinished, newResults, type Results } from "./report/results.js";
import { Runner } from "./run.js";

function entriesLeft(results: Results, named: readonly string[]): Entry[] {
  const chosen = (choices: readonly string[]): Entry[] =>
    catalogOf(results.settings).filter((entry) => choices.some((choice) => chooses(choice, entry)));
  return named.length > 0
    ? chosen(named)
    : chosen(results.settings.only).filter(({ name }) => !isFinished(results, name));
}

async function measureInto(results: Results, flags: Flags): Promise<void> {
  const outputs = { ...flags, json: flags.resume ?? flags.json ?? newResultsFile() };
  console.error(`Seed ${results.settings.seed}. Results go to ${outputs.json}.`);
  // A path that cannot be written should fail before the run, not after it.
  writeOutputs(results, { json: outputs.json });

  const nodeArgs = flags.profile ? profilingArgs(flags.profile) : [];
  const [brokers, loads] = [await Brokers.prepare({ ...flags, nodeArgs }), new LoadPool(nodeArgs)];
  const stop = (): Promise<unknown> => loads.stop().then(() => brokers.stop());
  let interrupted: Promise<never> | undefined;
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => {
      console.error(`Stopping. To go on: npm run bench -- --resume ${outputs.json}`);
      interrupted ??= stop().then(() => process.exit(130));
    });
  }

  const runner = new Runner(results, brokers, loads);
  const entries = entriesLeft(results, flags.named);
  try {
    for (const [index, entry] of entries.entries()) {
      console.error(
        `[${index + 1}/${entries.length}, ${Math.round(process.uptime())} s] ${entry.name}: ${entry.title}`,
      );
      await runner.run(entry);
      // What an interruption cut short is no result.
      await interrupted;
      writeOutputs(results, { ...outputs, docs: undefined });
    }
  } finally {
    await stop();
  }
}

async function main(flags: Flags): Promise<void> {
  if (flags.list) {
    for (const { group, name, title } of catalogOf(flags)) console.log(`${group.padEnd(10)}${name.padEnd(26)}${title}`);
    return;
  }
  const earlier = flags.report ?? flags.resume;
  const results = earlier ? readResults(earlier) : newResults(flags);
  if (!flags.report) await measureInto(results, flags);
  console.log(`\n${toMarkdown(results)}`);
  if (flags.profile) console.log(summarizeProfiles(flags.profile, results));
  writeOutputs(results, flags);
  process.exitCode = results.failures.length > 0 ? 1 : 0;
}

await main(readFlags()).catch((error: Error) => {
  console.error(`bench: ${error.message}`);
  process.exit(1);
});
