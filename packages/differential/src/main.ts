import { startCluster, startWarren } from "@warrenmq/testkit";
import { InvalidArgumentError, Option, program } from "commander";
import * as fc from "fast-check";
import { type Brokers, compare, type Outcome } from "./comparison.js";
import { compareHttp } from "./http/comparison.js";
import { sequences } from "./sequences.js";
import type { Step } from "./step.js";

/** Long enough for either broker to finish what a step set off. */
const PATIENT_PAUSE_MS = 40;

interface Options {
  rabbitmq: string;
  warren?: string;
  http?: string;
  record?: true;
  cluster?: true;
  sequences: number;
  seed: number;
  parallel: number;
  shrinkSeconds: number;
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

const options = program
  .name("differential")
  .description("Plays random AMQP sequences on Warren and on RabbitMQ, and compares what the client sees.")
  .requiredOption("--rabbitmq <url>", "a RabbitMQ 4.2 with the consistent-hash plugin")
  .option("--warren <url>", "a running Warren's AMQP address (default: start one)")
  .addOption(
    new Option(
      "--http <url>",
      "compare the management API instead; this is that of a RabbitMQ with nothing in it",
    ).conflicts("warren"),
  )
  .option("--record", "with --http, keep RabbitMQ's answers for the tests")
  .option("--cluster", "start Warren on a Redis Cluster")
  .option("--sequences <count>", "how many sequences", wholeNumber, 200)
  .option("--seed <number>", "the first sequence's seed; each next one adds 1", wholeNumber, 1)
  .option("--parallel <count>", "sequences played at once", wholeNumber, 6)
  .option("--shrink-seconds <count>", "time spent making a disagreement smaller", wholeNumber, 60)
  .parse()
  .opts<Options>();

const totals = { sequences: 0, steps: 0, cutShort: 0, agreedWhenPaced: 0, disagreed: 0 };

function report(title: string, { played, disagreement }: Outcome): void {
  const views = [`RabbitMQ: ${disagreement?.rabbitmq}`, `Warren:   ${disagreement?.warren}`];
  console.log([title, ...played, ...views].join("\n  "));
}

async function shrink(brokers: Brokers, seed: number, first: Outcome): Promise<Outcome> {
  let smallest = first;
  const agrees = async (steps: Step[]): Promise<boolean> => {
    const outcome = await compare(brokers, steps, PATIENT_PAUSE_MS);
    if (outcome.disagreement && outcome.played.length <= smallest.played.length) smallest = outcome;
    return !outcome.disagreement;
  };
  const deadline = performance.now() + options.shrinkSeconds * 1000;
  const property = fc.property(sequences, async (steps) => performance.now() > deadline || agrees(steps));
  // The property is known to fail. What matters is the smallest failure that shrinking meets on the way.
  await fc.assert(property, { seed, numRuns: 1, plugins: [fc.unbiased()] }).catch(() => {});
  return smallest;
}

async function check(brokers: Brokers, seed: number): Promise<void> {
  const [steps = []] = await fc.sample<Step[]>(sequences, { seed, numRuns: 1, plugins: [fc.unbiased()] });
  let outcome = await compare(brokers, steps, 0);
  if (outcome.disagreement) {
    const hurried = outcome;
    outcome = await compare(brokers, steps, PATIENT_PAUSE_MS);
    if (outcome.disagreement) {
      totals.disagreed++;
      report(`Seed ${seed} disagrees:`, await shrink(brokers, seed, outcome));
    } else {
      totals.agreedWhenPaced++;
      report(`Seed ${seed} agrees only when paced:`, { ...hurried, played: hurried.played.slice(-3) });
    }
  }
  totals.sequences++;
  totals.steps += outcome.played.length;
  totals.cutShort += Number(outcome.isCutShort);
}

async function compareAmqp(brokers: Brokers): Promise<boolean> {
  const seeds = Array.from({ length: options.sequences }, (_, index) => options.seed + index).values();
  await Promise.all(
    Array.from({ length: Math.max(1, options.parallel) }, async () => {
      for (const seed of seeds) await check(brokers, seed);
    }),
  );
  console.table(totals);
  return totals.disagreed === 0;
}

const cluster = options.cluster && !options.warren ? await startCluster() : undefined;
const own = options.warren ? undefined : await startWarren({ redis: cluster?.url });
try {
  const agrees =
    options.http && own
      ? await compareHttp({ amqpUrl: options.rabbitmq, httpUrl: options.http }, own, options.record ?? false)
      : await compareAmqp({ rabbitmq: options.rabbitmq, warren: options.warren ?? (own?.amqpUrl as string) });
  process.exitCode = agrees ? 0 : 1;
} finally {
  await own?.stop();
  await cluster?.stop();
}
