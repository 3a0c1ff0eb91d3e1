import { z } from "zod";
import { badRequest } from "./errors.js";

/** rabbitmqadmin sends every value as a string, and null for one left out. */
export const flag = z.union([z.boolean(), z.stringbool()], { error: "expected true or false" }).nullish();

export const wholeNumber = z.preprocess(
  (value) => (typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : value),
  z.int(),
);

/** RabbitMQ prints an empty table as `[]`, and scripts send back what they read. */
export const table = z
  .custom<Record<string, unknown> | [] | null>(
    (value) => typeof value === "object" && !(Array.isArray(value) && value.length > 0),
    "expected a JSON object",
  )
  .optional()
  .transform((value) => (!value || Array.isArray(value) ? {} : value));

/** A list, or its items joined by commas. */
export const tags = z.union([z.array(z.string()), z.string().transform((text) => [text])]);

const KINDS: Record<string, string> = {
  int: "a whole number",
  string: "text",
  array: "a list",
  object: "a JSON object",
};

/** Zod's own wording, such as "Too small: expected number to be >=1", reaches people through the console. */
const plainWords: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === "invalid_type") {
    return issue.input === undefined ? "is missing" : `must be ${KINDS[issue.expected] ?? `a ${issue.expected}`}`;
  }
  if (issue.code === "too_small" && typeof issue.input === "number") {
    return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
  }
  if (issue.code === "too_big" && typeof issue.input === "number") return `must be at most ${issue.maximum}`;
  return issue.code === "invalid_value" ? `must be ${issue.values.join(" or ")}` : undefined;
};

export function check<Output>(schema: z.ZodType<Output>, value: unknown): Output {
  const result = schema.safeParse(value, { error: plainWords });
  if (result.success) return result.data;
  const faults = result.error.issues.slice(0, 5).map(({ path, message }) => `${path.join(".") || "body"}: ${message}`);
  throw badRequest(faults.join("; "));
}
