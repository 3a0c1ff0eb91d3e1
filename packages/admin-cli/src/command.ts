import type { Admin } from "@warrenmq/admin";
import type { Broker } from "@warrenmq/core";
import { Option } from "commander";
import { EXIT, type ExitCodes, Failure } from "./failure.js";
import type { Printer, Streams } from "./output/printer.js";

/** What a command works with. */
export interface Context<Options = unknown> {
  readonly print: Printer;
  readonly stdin: Streams["stdin"];
  readonly options: Options;
  /** Redis's. It may hold a password. */
  readonly url: string;
  /** From `-p`, or "/". */
  readonly vhost: string;
  /** From `-p` alone, for commands that otherwise cover all vhosts. */
  readonly chosenVhost: string | undefined;
  readonly timeoutMs: number;
  /** Aborted by Ctrl-C, in commands that are `interruptible`. */
  readonly signal: AbortSignal;
  /** Connects on first use. The connection is closed after the command. */
  broker(): Promise<Broker>;
  admin(): Promise<Admin>;
}

export interface Command<Options = unknown> {
  /** The name and its arguments, in commander's notation: `add_user <user> [password]`. */
  readonly usage: string;
  readonly summary: string;
  /** More for `mqctl help COMMAND`. */
  readonly details?: string;
  readonly options?: readonly Option[];
  /** Where rabbitmqctl's exit codes for this command are not the usual ones. */
  readonly exitCodes?: ExitCodes;
  /** It may run for long: there is no default timeout, and Ctrl-C lets it stop at a clean point. */
  readonly interruptible?: true;
  /** Gets the arguments in order. One that was left out is undefined, and a variadic one is spread. */
  run(context: Context<Options>, ...args: string[]): Promise<void>;
}

/** Lets a command state the type of its options. */
export function command<Options = unknown>(definition: Command<Options>): Command {
  return definition;
}

export function option(flags: string, description: string, parse?: (text: string) => unknown): Option {
  const created = new Option(flags, description);
  return parse ? created.argParser(parse) : created;
}

interface Listing<Options> {
  readonly name: string;
  readonly summary: string;
  readonly defaults: readonly string[];
  readonly others: readonly string[];
  readonly options?: readonly Option[];
  banners(context: Context<Options>): readonly string[];
  rows(context: Context<Options>, columns: readonly string[]): Promise<readonly object[]>;
}

/** A command whose arguments name the columns to print. */
export function listing<Options = unknown>(definition: Listing<Options>): Command {
  const known = [...definition.defaults, ...definition.others];
  return command<Options>({
    usage: `${definition.name} [columns...]`,
    summary: definition.summary,
    details: `Default columns: ${definition.defaults.join(" ")}\nOther columns: ${definition.others.join(" ")}`,
    options: definition.options,
    async run(context, ...args) {
      const named = [...new Set(args.flatMap((text) => text.split(",")).filter(Boolean))];
      const unknown = named.filter((name) => !known.includes(name));
      if (unknown.length > 0) {
        throw new Failure(
          EXIT.usage,
          `Info key(s) ${unknown.join()} are not supported. Choose from: ${known.join(" ")}`,
        );
      }
      const columns = named.length > 0 ? named : definition.defaults;
      for (const banner of definition.banners(context)) context.print.banner(banner);
      await context.print.table(columns, await definition.rows(context, columns));
    },
  });
}
