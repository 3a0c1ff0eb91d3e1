import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError, Option } from "commander";
import type { PeerSources } from "./brokers/brokers.js";
import { catalogOf, chooses } from "./catalog.js";
import type { Outputs } from "./report/outputs.js";
import type { Settings } from "./report/results.js";
import { SUBJECT_NAMES } from "./subjects.js";

export interface Flags extends PeerSources, Settings, Outputs {
  readonly list?: true;
  readonly resume?: string;
  readonly report?: string;
  readonly profile?: string;
  /** What `--only` named, if it was given. */
  readonly named: readonly string[];
}

const CATALOG = catalogOf({ seed: "", scale: 1 });
/** The flags that shape the figures. Paths and URLs stay out of a report that may be published. */
const SHAPING = ["all", "only", "subjects", "repeats", "seconds", "scale", "seed"];

const listOf = (isKnown: (name: string) => boolean, hint: string) => (text: string) => {
  const names = text.split(",").map((name) => name.trim());
  const unknown = names.find((name) => !isKnown(name));
  if (unknown === undefined) return names;
  throw new InvalidArgumentError(`There is no '${unknown}'. ${hint}`);
};

const choices = listOf((choice) => CATALOG.some((entry) => chooses(choice, entry)), "--list names them.");
const subjects = listOf((name) => SUBJECT_NAMES.some((each) => each === name), `Choose from ${SUBJECT_NAMES}.`);

const upTo =
  (max: number, whole = false) =>
  (text: string) => {
    const value = Number(text);
    if (value > 0 && value <= max && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? "whole " : ""}number above 0 and at most ${max}.`);
  };

export function readFlags(): Flags {
  const program = new Command("npm run bench --")
    .description("Starts Warren and its peers on loopback, and measures them side by side.")
    .addOption(new Option("--all", "everything, in about 15 minutes").conflicts("only"))
    .option("--only <names>", "scenarios, probes, groups, or prefixes such as 'body-*'", choices, ["fleet", "random"])
    .option("--list", "name the scenarios, probes and groups")
    .option("--subjects <names>", "what to measure", subjects, SUBJECT_NAMES)
    .option("--repeats <count>", "runs of each subject, taken in turn", upTo(100, true), 3)
    .option("--seconds <seconds>", "the length of a core scenario's run; most others take half", upTo(60), 1)
    .option("--scale <share>", "shrinks the backlog and the counts of bindings, queues and connections", upTo(1), 1)
    .option("--seed <seed>", "repeats an earlier run's random points")
    .addOption(new Option("--rabbitmq <program|url>", "RabbitMQ").default("rabbitmq-server").env("BENCH_RABBITMQ"))
    .addOption(new Option("--nats <program|url>", "NATS").default("nats-server").env("BENCH_NATS"))
    .option("--profile <directory>", "write CPU profiles of the load and server processes, and print their top")
    .option("--json <file>", "where every run's figures go as they come (default: a new file in bench-results)")
    .option("--markdown <file>", "write the tables")
    .option("--svg <file>", "write the chart")
    .option("--docs", "put the tables and the chart in docs/performance.md")
    .addOption(
      new Option("--resume <json>", "finish an earlier run, or with --only measure some of it again").conflicts([
        ...SHAPING.filter((name) => name !== "only"),
        "json",
      ]),
    )
    .addOption(
      new Option("--report <json>", "report an earlier run, measuring nothing").conflicts([...SHAPING, "resume"]),
    )
    .parse();
  const flags = program.opts<Omit<Flags, "seed"> & { all?: true; seed?: string }>();
  const given = SHAPING.filter((name) => program.getOptionValueSource(name) === "cli");
  const words = given.map((name) => (name === "all" ? "--all" : `--${name} ${program.getOptionValue(name)}`));
  return {
    ...flags,
    command: ["npm run bench", ...(words.length > 0 ? ["--", ...words] : [])].join(" "),
    only: flags.all ? ["*"] : flags.only,
    named: given.includes("only") ? flags.only : [],
    seed: flags.seed ?? String(randomInt(1e6)),
  };
}
