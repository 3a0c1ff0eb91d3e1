import { writeFile } from "node:fs/promises";
import { Command, InvalidArgumentError, Option } from "commander";
import { BACKLOG_PROBE } from "./probes/backlog.js";
import { DELAYS_PROBE } from "./probes/delays.js";
import { GROWTH_PROBES } from "./probes/growth.js";
import { OPERATIONS_PROBE } from "./probes/operations.js";
import { toSvg } from "./report/chart.js";
import { toMarkdown } from "./report/markdown.js";
import { runBenchmarks } from "./run.js";
import { scenariosAt } from "./scenarios.js";
import { Brokers, type PeerSources, SUBJECTS, type SubjectName } from "./subjects.js";

interface Flags extends PeerSources {
  all?: true;
  only: string[];
  subjects: SubjectName[];
  repeats: number;
  seconds: number;
  scale: number;
  json?: string;
  markdown?: string;
  svg?: string;
}

const PROBES = [BACKLOG_PROBE, ...GROWTH_PROBES, DELAYS_PROBE, OPERATIONS_PROBE];
const ALL_NAMES = [...scenariosAt(1), ...PROBES].map(({ name }) => name);
const ALL_SUBJECTS = Object.keys(SUBJECTS);

const listOf = (known: readonly string[]) => (text: string) => {
  const names = text.split(",").map((name) => name.trim());
  if (names.every((name) => known.includes(name))) return names;
  throw new InvalidArgumentError(`Choose from ${known.join(", ")}.`);
};

const upTo =
  (max: number, whole = false) =>
  (text: string) => {
    const value = Number(text);
    if (value > 0 && value <= max && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${whole ? "whole " : ""}number above 0 and at most ${max}.`);
  };

const program = new Command("npm run bench --")
  .description("Starts Warren and its peers on loopback, and measures them side by side.")
  .addOption(new Option("--all", "every scenario, in 20 to 30 minutes").conflicts("only"))
  .option("--only <names>", `scenarios, from ${ALL_NAMES.join(", ")}`, listOf(ALL_NAMES), ["headline"])
  .option("--subjects <names>", "what to measure", listOf(ALL_SUBJECTS), ALL_SUBJECTS)
  .option("--repeats <count>", "runs of each subject, taken in turn", upTo(100, true), 3)
  .option("--seconds <seconds>", "the length of a run", upTo(60), 2)
  .option("--scale <share>", "shrinks the backlog and the counts of bindings, queues and connections", upTo(1), 1)
  .addOption(new Option("--rabbitmq <program|url>", "RabbitMQ").default("rabbitmq-server").env("BENCH_RABBITMQ"))
  .addOption(new Option("--nats <program|url>", "NATS").default("nats-server").env("BENCH_NATS"))
  .option("--json <file>", "write every run's figures")
  .option("--markdown <file>", "write the tables")
  .option("--svg <file>", "write a chart of Warren against RabbitMQ")
  .parse();
const flags = program.opts<Flags>();

/** The flags that shape the figures. Paths and URLs stay out of a report that may be published. */
const shaping = (["only", "subjects", "repeats", "seconds", "scale"] as const)
  .filter((name) => program.getOptionValueSource(name) === "cli")
  .map((name) => `--${name} ${flags[name]}`)
  .concat(flags.all ? "--all" : []);

const names = flags.all ? ALL_NAMES : flags.only;
const brokers = new Brokers(flags);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => void brokers.stop().then(() => process.exit(130)));

const results = await runBenchmarks(
  {
    ...flags,
    command: shaping.length > 0 ? `npm run bench -- ${shaping.join(" ")}` : "npm run bench",
    scenarios: scenariosAt(flags.scale).filter(({ name }) => names.includes(name)),
    probes: PROBES.filter(({ name }) => names.includes(name)),
  },
  brokers,
);

const markdown = toMarkdown(results);
console.log(`\n${markdown}`);
if (flags.json) await writeFile(flags.json, `${JSON.stringify(results, null, 2)}\n`);
if (flags.markdown) await writeFile(flags.markdown, markdown);
if (flags.svg) await writeFile(flags.svg, toSvg(results));
process.exitCode = results.failures.length > 0 ? 1 : 0;
