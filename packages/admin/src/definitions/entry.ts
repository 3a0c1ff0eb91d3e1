import { WarrenError } from "@warrenmq/base";
import { invalid, splitTags } from "../checks.js";

type Json = Readonly<Record<string, unknown>>;

function kindOf(value: unknown): string {
  if (value === undefined || value === null) return "nothing";
  if (Array.isArray(value)) return "a list";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

/** Runs a check, and puts the place in the file in front of its complaint. */
export function at<T>(place: string, check: () => T): T {
  try {
    return check();
  } catch (cause) {
    if (!(cause instanceof WarrenError)) throw cause;
    throw new WarrenError("invalid_argument", `${place}: ${cause.message}`, { cause });
  }
}

/** One JSON object of a definitions file. Null counts as absent. It remembers which fields nobody asked for. */
export class Entry {
  readonly #fields: Map<string, unknown>;
  readonly #unread: Set<string>;

  constructor(value: unknown) {
    if (kindOf(value) !== "an object") throw invalid(`expected an object, got ${kindOf(value)}`);
    this.#fields = new Map(Object.entries(value as Json));
    this.#unread = new Set(this.#fields.keys());
  }

  get unread(): Iterable<string> {
    return this.#unread;
  }

  ignore(...names: string[]): void {
    for (const name of names) this.#unread.delete(name);
  }

  raw(name: string): unknown {
    this.ignore(name);
    return this.#fields.get(name) ?? undefined;
  }

  optionalText(name: string): string | undefined {
    return this.raw(name) === undefined ? undefined : this.text(name);
  }

  text(name: string, fallback?: string): string {
    return this.#expect(name, "a string", this.raw(name) ?? fallback) as string;
  }

  flag(name: string, fallback: boolean): boolean {
    return this.#expect(name, "a boolean", this.raw(name) ?? fallback) as boolean;
  }

  number(name: string, fallback: number): number {
    return this.#expect(name, "a number", this.raw(name) ?? fallback) as number;
  }

  list(name: string): readonly unknown[] {
    return this.#expect(name, "a list", this.raw(name) ?? []) as unknown[];
  }

  /** RabbitMQ writes an empty object as `[]`. */
  object(name: string): Json {
    const value = this.raw(name) ?? [];
    return Array.isArray(value) && value.length === 0 ? {} : (this.#expect(name, "an object", value) as Json);
  }

  /** A list of strings, or one string with commas as RabbitMQ wrote them before 3.9. */
  tags(name: string): string[] | undefined {
    const value = this.raw(name);
    if (value === undefined) return undefined;
    const tags = typeof value === "string" ? [value] : this.list(name);
    return splitTags(tags.map((tag) => this.#expect(name, "a string", tag) as string));
  }

  #expect(name: string, kind: string, value: unknown): unknown {
    if (kindOf(value) === kind) return value;
    throw invalid(value === undefined ? `'${name}' is missing` : `'${name}' must be ${kind}, got ${kindOf(value)}`);
  }
}
