import type { ExchangeType } from "@warrenmq/base";
import { type FieldTable, tableFromPlain } from "@warrenmq/wire";
import {
  check,
  checkOptions,
  either,
  FLAG,
  invalid,
  listOf,
  OBJECT,
  oneOf,
  type Rule,
  type Rules,
  TEXT,
} from "../options.js";
import { joinArguments, type Table } from "./arguments.js";
import { type KeysMatching, matchesPattern } from "./patterns.js";
import { type InputOf, type OutputOf, SCHEMA, type Schema } from "./schema.js";

/** The schema of each routing key. */
export type Messages = Readonly<Record<string, Schema>>;

/** One kind of message that can arrive. */
export interface Arrival<Body = unknown, Key extends string = string> {
  readonly routingKey: Key;
  readonly body: Body;
}

export interface ExchangeOptions<
  Type extends ExchangeType = ExchangeType,
  Contract extends Messages = Messages,
  Common extends Schema = Schema,
> {
  /** Default "direct". */
  readonly type?: Type;
  /** The routing keys that may be published, each with its body's schema. */
  readonly messages?: Contract;
  /** Instead of `messages`: one schema for every key. */
  readonly schema?: Common;
  /** Default true. */
  readonly durable?: boolean;
  /** Deleted when its last binding goes. */
  readonly autoDelete?: boolean;
  /** Takes messages from other exchanges only. */
  readonly internal?: boolean;
  /** Gets what this exchange cannot route. A definition is declared along with this one. */
  readonly alternateExchange?: AnyExchange | string;
  /** What it takes from other exchanges. */
  readonly bindings?: readonly Binding[];
  readonly arguments?: Table;
}

export interface BindingOptions {
  /** For a headers exchange: the headers to match, and `x-match`. */
  readonly arguments?: Table;
}

type ArrivalsOf<Contract extends Messages, Key> = Key extends keyof Contract & string
  ? Arrival<OutputOf<Contract[Key]>, Key>
  : never;

type KeysBound<Type, Contract, Key extends string> = string extends keyof Contract
  ? string
  : Type extends "topic"
    ? KeysMatching<Key, keyof Contract>
    : Type extends "direct"
      ? Key & keyof Contract
      : keyof Contract;

/** An exchange and a binding key, as `exchange.on` gives them. */
export class Binding<Arrives extends Arrival = Arrival> {
  /** For the compiler alone. */
  declare readonly arrives?: Arrives;

  constructor(
    readonly source: AnyExchange,
    readonly routingKey: string,
    readonly table: FieldTable,
  ) {}

  /** The keys of the source's `messages` that come through. */
  get keys(): string[] {
    const { type, options } = this.source;
    return Object.keys(options.messages ?? {}).filter((key) =>
      type === "topic" ? matchesPattern(this.routingKey, key) : type !== "direct" || key === this.routingKey,
    );
  }
}

/** What every exchange definition has, whatever its contract. */
export interface AnyExchange {
  readonly name: string;
  readonly type: ExchangeType;
  readonly options: ExchangeOptions;
  readonly table: FieldTable;
}

export class Exchange<Type extends ExchangeType = ExchangeType, Contract extends Messages = Messages>
  implements AnyExchange
{
  /** For the compiler alone. */
  declare readonly contract?: Contract;
  readonly type: Type;
  readonly table: FieldTable;

  constructor(
    readonly name: string,
    readonly options: ExchangeOptions,
  ) {
    check("an exchange's name", name, TEXT);
    const subject = `exchange '${name}'`;
    checkOptions(subject, options, RULES);
    const { type = "direct", messages, schema, alternateExchange } = options;
    if (messages && schema) throw invalid(`${subject} takes 'messages' or 'schema', not both`);
    for (const [key, value] of Object.entries(messages ?? {})) check(`message '${key}' of ${subject}`, value, SCHEMA);
    this.type = type as Type;
    const named = { "alternate-exchange": alternateExchange && exchangeName(alternateExchange) };
    this.table = joinArguments(subject, named, options.arguments);
  }

  /** A binding to this exchange, for the `bindings` of a queue or of another exchange. */
  on<const Key extends Type extends "direct" ? keyof Contract & string : string>(
    routingKey?: Key,
    options: BindingOptions = {},
  ): Binding<ArrivalsOf<Contract, KeysBound<Type, Contract, Key>>> {
    const key = routingKey ?? "";
    const binding = new Binding<never>(this, key, bindingTable(key, options));
    if (this.options.messages && binding.keys.length === 0) {
      const known = Object.keys(this.options.messages).join(", ");
      throw invalid(`'${key}' matches no message of exchange '${this.name}', which has ${known}`);
    }
    return binding;
  }
}

export type KeyOf<Target> = Target extends { readonly contract?: infer Contract }
  ? keyof NonNullable<Contract> & string
  : string;

export type BodyOf<Target, Key> = Target extends { readonly contract?: infer Contract }
  ? InputOf<NonNullable<Contract>[Key & keyof NonNullable<Contract>]>
  : unknown;

export const EXCHANGE: Rule = either(TEXT, {
  expects: "the result of defineExchange",
  accepts: (value) => value instanceof Exchange,
});

export const BINDINGS: Rule = listOf({
  expects: "the result of exchange.on",
  accepts: (value) => value instanceof Binding,
});

const RULES: Rules<ExchangeOptions> = {
  type: oneOf("direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message"),
  messages: OBJECT,
  schema: SCHEMA,
  durable: FLAG,
  autoDelete: FLAG,
  internal: FLAG,
  alternateExchange: EXCHANGE,
  bindings: BINDINGS,
  arguments: OBJECT,
};

export function bindingTable(routingKey: string, options: BindingOptions): FieldTable {
  check("a binding's key", routingKey, TEXT);
  checkOptions("a binding", options, { arguments: OBJECT });
  return tableFromPlain(options.arguments ?? {});
}

export function exchangeName(exchange: AnyExchange | string): string {
  if (typeof exchange === "string") return exchange;
  check("the exchange", exchange, EXCHANGE);
  return exchange.name;
}

/** Describes an exchange. Nothing is created until `declare`. */
export function defineExchange<
  Type extends ExchangeType = "direct",
  Common extends Schema = Schema,
  Contract extends Messages = Readonly<Record<string, Common>>,
>(name: string, options: ExchangeOptions<Type, Contract, Common> = {}): Exchange<Type, Contract> {
  return new Exchange(name, options);
}
