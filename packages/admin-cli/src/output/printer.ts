import type { Readable } from "node:stream";
import { cellOf } from "./cells.js";
import { FORMATTERS, type FormatterName } from "./formatters.js";
import { printable } from "./text.js";

export interface Streams {
  readonly stdin: Readable & { readonly isTTY?: boolean };
  readonly stdout: { write(text: string): unknown };
  readonly stderr: { write(text: string): unknown; readonly isTTY?: boolean };
}

export interface PrintOptions {
  readonly formatter: FormatterName;
  readonly quiet?: boolean;
  readonly silent?: boolean;
  readonly tableHeaders: boolean;
}

const PROGRESS_EVERY_MS = 1000;

/** All that mqctl prints. Results go to stdout; errors, warnings and progress to stderr. */
export class Printer {
  #lastProgressAt = performance.now();

  constructor(
    private readonly streams: Streams,
    private readonly options: PrintOptions,
  ) {}

  get #isQuiet(): boolean {
    return Boolean(this.options.quiet || this.options.silent);
  }

  /** Says what is being done, unless a program is to read the output. */
  banner(text: string): void {
    const { formatter } = this.options;
    if (!this.#isQuiet && formatter !== "json" && formatter !== "csv") this.line(text);
  }

  line(text: string): void {
    this.streams.stdout.write(`${printable(text)}\n`);
  }

  json(value: unknown): void {
    this.streams.stdout.write(`${JSON.stringify(value, null, 2).split("\n").map(printable).join("\n")}\n`);
  }

  /** An outcome: as sentences, or as its facts under `--formatter json`. */
  result(facts: object, ...lines: string[]): void {
    if (this.options.formatter === "json") this.json(facts);
    else for (const line of lines) this.line(line);
  }

  async table(columns: readonly string[], rows: readonly object[], wanted = { hasHeader: true }): Promise<void> {
    const cells = rows.map((row) => columns.map((name) => cellOf((row as Record<string, unknown>)[name])));
    const hasHeader = wanted.hasHeader && this.options.tableHeaders && !this.options.silent;
    this.streams.stdout.write(await FORMATTERS[this.options.formatter]({ columns, rows: cells, hasHeader }));
  }

  warn(text: string): void {
    this.streams.stderr.write(`Warning: ${printable(text)}\n`);
  }

  error(text: string, advice?: string): void {
    this.streams.stderr.write(`Error:\n${printable(text)}\n${advice ? `${advice}\n` : ""}`);
  }

  progress(text: string): void {
    if (this.#isQuiet || performance.now() - this.#lastProgressAt < PROGRESS_EVERY_MS) return;
    this.#lastProgressAt = performance.now();
    this.streams.stderr.write(`${printable(text)}\n`);
  }
}
