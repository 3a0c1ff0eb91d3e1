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

export function check<Output>(schema: z.ZodType<Output>, value: unknown): Output {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.slice(0, 5).map(({ path, message }) => `${path.join(".") || "body"}: ${message}`);
  throw badRequest(faults.join("; "));
}
