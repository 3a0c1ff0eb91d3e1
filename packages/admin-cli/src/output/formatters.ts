import { type Cell, Shown } from "./cells.js";
import { printable } from "./text.js";

export interface Table {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly Cell[])[];
  readonly hasHeader: boolean;
}

function textOf(cell: Cell): string {
  return printable(cell instanceof Shown ? cell.text : String(cell));
}

/** rabbitmqctl prints no header above no rows. */
function linesOf({ columns, rows, hasHeader }: Table): readonly (readonly Cell[])[] {
  return hasHeader && rows.length > 0 ? [columns, ...rows] : rows;
}

async function tabSeparated(table: Table): Promise<string> {
  return linesOf(table)
    .map((cells) => `${cells.map(textOf).join("\t")}\n`)
    .join("");
}

async function json({ columns, rows }: Table): Promise<string> {
  const objects = rows.map((cells) => Object.fromEntries(columns.map((name, index) => [name, cells[index]])));
  return `[\n${objects.map((object) => `${printable(JSON.stringify(object))}\n`).join(",")}]\n`;
}

async function csv(table: Table): Promise<string> {
  const { stringify } = await import("csv-stringify/sync");
  const records = linesOf(table).map((cells) => cells.map((cell) => (typeof cell === "number" ? cell : textOf(cell))));
  return stringify(records, {
    quoted: true,
    quoted_empty: true,
    // A spreadsheet would run a name such as "=cmd|...". A negative number is no such thing.
    escape_formulas: true,
    cast: { number: (value) => ({ value: String(value), escape_formulas: false }) },
  });
}

async function prettyTable(table: Table): Promise<string> {
  const { default: widthOf } = await import("string-width");
  const lines = linesOf(table).map((cells) => cells.map(textOf));
  if (lines.length === 0) return "";
  const widths = table.columns.map((_, column) =>
    lines.reduce((widest, cells) => Math.max(widest, widthOf(cells[column] ?? "")), 0),
  );
  const rule = (left: string, middle: string, right: string): string =>
    `${left}${widths.map((width) => "─".repeat(width + 2)).join(middle)}${right}\n`;
  const padded = (text: string, column: number): string => text + " ".repeat((widths[column] ?? 0) - widthOf(text));
  const body = lines.map((cells) => `│ ${cells.map(padded).join(" │ ")} │\n`).join(rule("├", "┼", "┤"));
  return rule("┌", "┬", "┐") + body + rule("└", "┴", "┘");
}

export const FORMATTERS = { table: tabSeparated, json, csv, pretty_table: prettyTable } as const;
export type FormatterName = keyof typeof FORMATTERS;
