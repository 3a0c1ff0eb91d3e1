import type { Arguments } from "@warrenmq/admin";
import { invalid } from "@warrenmq/admin/schedules";

type Check = (value: unknown) => boolean;

const isCount: Check = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
const isBoolean: Check = (value) => typeof value === "boolean";

function objectOf(checks: Record<string, Check>): Check {
  return (value) =>
    typeof value === "object" &&
    value !== null &&
    Object.entries(value).every(([name, item]) => Object.hasOwn(checks, name) && checks[name]?.(item));
}

const isRetention = objectOf({ age: isCount, count: isCount, limit: isCount });
const isBackoff = objectOf({
  type: (value) => typeof value === "string",
  delay: isCount,
  jitter: (value) => typeof value === "number" && value >= 0 && value <= 1,
});
const COUNT: [Check, string] = [isCount, "a whole number"];
const RETENTION: [Check, string] = [
  (value) => isBoolean(value) || isCount(value) || isRetention(value),
  'true, false, a count or {"age": SECONDS, "count": N}',
];

/** The BullMQ options that make sense for every job of a bridge, and what each takes. */
const OPTIONS = new Map<string, [Check, string]>([
  ["attempts", COUNT],
  ["backoff", [(value) => isCount(value) || isBackoff(value), 'milliseconds or {"type": "exponential", "delay": MS}']],
  ["delay", COUNT],
  ["keepLogs", COUNT],
  ["lifo", [isBoolean, "true or false"]],
  ["priority", [(value) => isCount(value) && (value as number) < 2 ** 21, "a whole number below 2097152"]],
  ["removeOnComplete", RETENTION],
  ["removeOnFail", RETENTION],
  ["stackTraceLimit", COUNT],
]);

export function checkJobOptions(options: Arguments): void {
  for (const [name, value] of Object.entries(options)) {
    const [check, expected] = OPTIONS.get(name) ?? [];
    if (!check) throw invalid(`unknown job option '${name}', expected one of ${[...OPTIONS.keys()].join(", ")}`);
    if (!check(value)) throw invalid(`the job option '${name}' must be ${expected}`);
  }
}
