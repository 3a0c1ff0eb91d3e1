import { inspect } from "node:util";
import { MAX_TIMER_MS, type OptionKey, QUEUE_OPTIONS, type QueueOption, WarrenError } from "@warrenmq/base";

export interface Rule {
  /** Completes "must be ...". */
  readonly expects: string;
  accepts(value: unknown): boolean;
}

export type Rules<Options> = { readonly [Name in keyof Options]-?: Rule };

export function invalid(message: string): WarrenError {
  return new WarrenError("invalid_argument", message);
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

export function integer(least: number, most: number = Number.MAX_SAFE_INTEGER): Rule {
  return {
    expects:
      most === Number.MAX_SAFE_INTEGER ? `an integer of at least ${least}` : `an integer from ${least} to ${most}`,
    accepts: (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
  };
}

export function oneOf(...values: readonly unknown[]): Rule {
  return { expects: values.map((value) => inspect(value)).join(" or "), accepts: (value) => values.includes(value) };
}

export function either(first: Rule, second: Rule): Rule {
  return {
    expects: `${first.expects}, or ${second.expects}`,
    accepts: (value) => first.accepts(value) || second.accepts(value),
  };
}

export function listOf(item: Rule): Rule {
  return {
    expects: `an array, each item ${item.expects}`,
    accepts: (value) => Array.isArray(value) && value.every((entry) => item.accepts(entry)),
  };
}

export const TEXT: Rule = { expects: "a string", accepts: (value) => typeof value === "string" };
export const FLAG: Rule = oneOf(true, false);
export const OBJECT: Rule = { expects: "an object", accepts: isPlainObject };
export const FUNCTION: Rule = { expects: "a function", accepts: (value) => typeof value === "function" };
/** A time that Redis keeps. */
export const DURATION: Rule = integer(0, MAX_TIMER_MS);
/** Node fires a longer timer at once. */
export const LONGEST_LOCAL_TIMER_MS = 2 ** 31 - 1;

/** What the broker accepts for one of a queue's options. */
export function queueOption(key: OptionKey): Rule {
  const { accepts } = QUEUE_OPTIONS.get(key) as QueueOption;
  if (accepts.kind === "integer") return integer(accepts.min, accepts.max);
  if (accepts.kind === "boolean") return FLAG;
  return accepts.oneOf ? oneOf(...accepts.oneOf) : TEXT;
}

export function check(what: string, value: unknown, rule: Rule): void {
  if (rule.accepts(value)) return;
  const shown = inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity });
  throw invalid(`${what} must be ${rule.expects}, not ${shown}`);
}

/** Refuses an unknown or unfit option by name. One that is undefined counts as left out. */
export function checkOptions<Options extends object>(subject: string, options: Options, rules: Rules<Options>): void {
  if (!isPlainObject(options)) check(`the options of ${subject}`, options, OBJECT);
  for (const name in options) {
    const rule: Rule | undefined = rules[name];
    if (rule?.accepts === undefined) {
      throw invalid(`${subject} has no option '${name}'; it takes ${Object.keys(rules).join(", ")}`);
    }
    const value = options[name];
    if (value !== undefined && !rule.accepts(value)) check(`option '${name}' of ${subject}`, value, rule);
  }
}
