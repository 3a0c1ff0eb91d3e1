import { VERSION } from "@warrenmq/base";
import { DEFAULT_URL } from "@warrenmq/core";
import { CommanderError, InvalidArgumentError, Option, Command as Program } from "commander";
import { ERLANG_ONLY } from "./commands/erlang-only.js";
import { COMMANDS } from "./commands/index.js";
import { execute, type GlobalOptions, type OnInterrupt } from "./execute.js";
import { EXIT, Failure } from "./failure.js";
import { FORMATTERS } from "./output/formatters.js";
import type { Streams } from "./output/printer.js";
import { printable } from "./output/text.js";

/** The longest that a timer can wait. */
const MAX_TIMEOUT_SECONDS = 2_147_483;

function seconds(text: string): number {
  const value = text === "infinity" ? MAX_TIMEOUT_SECONDS : Number(text);
  if (!(value > 0)) throw new InvalidArgumentError("Expected a number of seconds, or infinity.");
  return Math.min(value, MAX_TIMEOUT_SECONDS);
}

function createProgram(streams: Streams): Program {
  return new Program("mqctl")
    .description("Administers Warren. It talks straight to Redis, so no server needs to run.")
    .version(VERSION, "--version", "print mqctl's version")
    .option("--url <url>", `any node of Warren's Redis (default: WARREN_URL, then ${DEFAULT_URL})`)
    .option("-p, --vhost <vhost>", 'the virtual host (default: "/")')
    .option("-q, --quiet", "print no banners or progress")
    .option("-s, --silent", "like --quiet, and print no table headers")
    .option("--no-table-headers", "print no table headers")
    .addOption(new Option("--formatter <name>", "how to print").choices(Object.keys(FORMATTERS)).default("table"))
    .option("-t, --timeout <seconds>", "give up after this long (default: 60, or none for long jobs)", seconds)
    .addOption(new Option("-n, --node <node>").hideHelp())
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => streams.stdout.write(text),
      writeErr: (text) => streams.stderr.write(text.split("\n").map(printable).join("\n")),
      // A misplaced URL is echoed, and it may hold a password.
      outputError: (text, write) => write(text.replace(/\/\/.*@/, "//***@")),
    })
    .showHelpAfterError("See: mqctl help")
    .exitOverride()
    .hook("preAction", (program) => {
      if (program.opts().node !== undefined) program.error("error: Warren has no named nodes. Use --url REDIS_URL.");
    });
}

/** Runs one command line and gives its exit code. */
export async function runMqctl(args: readonly string[], streams: Streams, onInterrupt?: OnInterrupt): Promise<number> {
  const program = createProgram(streams);
  let exitCode = 0;
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(`${heading}:`);
    for (const command of commands) {
      const parser = program.command(command.usage).description(command.summary);
      parser.showHelpAfterError(`Usage: mqctl ${command.usage}\nSee: mqctl help ${parser.name()}`);
      if (command.usage.includes("[password]")) {
        const advice = "unknown option '***'. Put -- before a password that starts with a dash.";
        parser.configureOutput({
          outputError: (text, write) => write(text.replace(/unknown option .*/s, `${advice}\n`)),
        });
      }
      if (command.details) parser.addHelpText("after", `\n${command.details}`);
      for (const option of command.options ?? []) parser.addOption(option);
      parser.action(async () => {
        const options = parser.optsWithGlobals<GlobalOptions>();
        exitCode = await execute(command, parser.args, options, streams, onInterrupt);
      });
    }
  }
  for (const [name, advice] of ERLANG_ONLY) {
    const parser = program.command(name, { hidden: true }).description(advice);
    parser.allowUnknownOption().allowExcessArguments();
    parser.action(() => parser.error(`error: ${name} is particular to RabbitMQ. ${advice}`));
  }
  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    // An option's own parser refused its value.
    if (!(error instanceof Failure)) throw error;
    streams.stderr.write(`error: ${printable(error.message)}\n`);
    return EXIT.usage;
  }
}
