import { type FieldTable, tableFromPlain } from "@warrenmq/wire";
import { invalid } from "../options.js";

/** AMQP arguments or headers: strings, numbers, bigints, booleans, null, Dates, bytes, and arrays and objects of them. */
export type Table = Readonly<Record<string, unknown>>;

/** Joins the arguments that named options come to with those given raw. */
export function joinArguments(subject: string, named: Table, raw: Table = {}): FieldTable {
  const given = Object.entries(named).filter(([, value]) => value !== undefined);
  const twice = given.find(([name]) => raw[name] !== undefined);
  if (twice) throw invalid(`${subject} sets '${twice[0]}' both by an option and in 'arguments'`);
  return tableFromPlain({ ...raw, ...Object.fromEntries(given) });
}
