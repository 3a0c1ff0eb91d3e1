/** A value that rabbitmqctl shows one way in a table and another way in JSON. */
export class Shown {
  constructor(
    readonly text: string,
    private readonly json: unknown,
  ) {}

  toJSON(): unknown {
    return this.json;
  }
}

export type Cell = string | number | boolean | Shown;

function sortedEntries(table: object): [string, unknown][] {
  return Object.entries(table).sort(([a], [b]) => (a < b ? -1 : 1));
}

function termOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(termOf).join()}]`;
  if (value === null) return "undefined";
  if (typeof value !== "object") return JSON.stringify(value);
  return `[${sortedEntries(value).map(([name, item]) => `{${JSON.stringify(name)},${termOf(item)}}`)}]`;
}

function typed(value: unknown): [type: string, value: unknown] {
  if (value === null) return ["void", null];
  if (Array.isArray(value)) return ["array", value];
  if (typeof value === "object") return ["table", triplesOf(value)];
  if (typeof value === "number") return [Number.isInteger(value) ? "long" : "double", value];
  return [typeof value === "boolean" ? "bool" : "longstr", value];
}

function triplesOf(table: object): unknown[] {
  return sortedEntries(table).map(([name, value]) => [name, ...typed(value)]);
}

/** `[{"x-max-length",5}]` in a table, and `[["x-max-length","long",5]]` in JSON. */
export function argumentsCell(table: object): Shown {
  return new Shown(termOf(table), triplesOf(table));
}

export function sortedJson(table: object): string {
  return JSON.stringify(Object.fromEntries(sortedEntries(table)));
}

export function cellOf(value: unknown): Cell {
  if (value === undefined || value === null) return "";
  if (value instanceof Shown || typeof value !== "object") return value as Cell;
  return new Shown(Array.isArray(value) ? `[${value.join(", ")}]` : sortedJson(value), value);
}
