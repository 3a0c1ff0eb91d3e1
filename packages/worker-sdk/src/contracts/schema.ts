import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Rule } from "../options.js";

/** Any Standard Schema validator: Zod, Valibot, ArkType and others. */
export type Schema<Input = unknown, Output = Input> = StandardSchemaV1<Input, Output>;
export type InputOf<Given> = Given extends Schema ? StandardSchemaV1.InferInput<Given> : unknown;
export type OutputOf<Given> = Given extends Schema ? StandardSchemaV1.InferOutput<Given> : unknown;

export const SCHEMA: Rule = {
  expects: "a Standard Schema validator",
  accepts: (value) => typeof (value as Schema | null)?.["~standard"]?.validate === "function",
};

const MOST_ISSUES_SHOWN = 5;

function describe({ path = [], message }: StandardSchemaV1.Issue): string {
  const place = Array.from(path, (step) => String(typeof step === "object" ? step.key : step)).join(".");
  return place ? `${place}: ${message}` : message;
}

/** The schema's output, or a promise of it if the schema is asynchronous. Throws what `refusal` makes of the issues. */
export function validate(schema: Schema, value: unknown, refusal: (issues: string) => Error): unknown {
  const conclude = (result: StandardSchemaV1.Result<unknown>): unknown => {
    if (result.issues) throw refusal(result.issues.slice(0, MOST_ISSUES_SHOWN).map(describe).join("; "));
    return result.value;
  };
  const result = schema["~standard"].validate(value);
  return result instanceof Promise ? result.then(conclude) : conclude(result);
}
