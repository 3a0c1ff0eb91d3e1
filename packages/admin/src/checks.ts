import { WarrenError } from "@warrenmq/base";
import { checkPattern, type Policy } from "@warrenmq/core";
import type { PermissionRow, PolicyRow, TopicPermissionRow, UserLimits, VhostLimits, VhostRow } from "./rows.js";
import { expandTopicPattern } from "./topic-pattern.js";

const MAX_NAME_BYTES = 255;
const MAX_TAGS = 100;

export function invalid(message: string): WarrenError {
  return new WarrenError("invalid_argument", message);
}

export function checkLength(what: string, text: string): void {
  if (Buffer.byteLength(text) > MAX_NAME_BYTES) throw invalid(`${what} may have ${MAX_NAME_BYTES} bytes at most`);
}

export function checkName(kind: string, name: string): void {
  if (name === "") throw invalid(`the ${kind} name is empty`);
  checkLength(`the ${kind} name`, name);
}

export function checkPermission({ configure, write, read }: PermissionRow): void {
  for (const source of [configure, write, read]) checkPattern(source);
}

export function checkTopicPermission({ user, vhost, exchange, write, read }: TopicPermissionRow): void {
  checkLength("the exchange name", exchange);
  for (const source of [write, read]) checkPattern(expandTopicPattern(source, user, vhost));
}

export function checkDefaultQueueType(type: string): VhostRow["default_queue_type"] {
  if (type === "classic" || type === "quorum") return type;
  throw invalid(`unsupported default queue type '${type}', expected classic or quorum`);
}

function checkLimits(limits: unknown, names: readonly string[]): Record<string, number> {
  if (typeof limits !== "object" || limits === null || Array.isArray(limits)) {
    throw invalid(`limits are a JSON object, such as {"max-connections": 100}`);
  }
  for (const [name, value] of Object.entries(limits)) {
    if (!names.includes(name)) throw invalid(`unknown limit '${name}', expected ${names.join(" or ")}`);
    if (!Number.isSafeInteger(value)) throw invalid(`the limit '${name}' must be an integer; a negative one lifts it`);
  }
  return { ...limits };
}

export function checkUserLimits(limits: unknown): UserLimits {
  return checkLimits(limits, ["max-connections", "max-channels"]);
}

export function checkVhostLimits(limits: unknown): VhostLimits {
  return checkLimits(limits, ["max-connections", "max-queues"]);
}

/** A stored limit as a ceiling: none, or a negative one, is no ceiling. */
export function ceiling(limit: number | undefined): number {
  return limit === undefined || limit < 0 ? Number.POSITIVE_INFINITY : limit;
}

/** The result is unchecked until `checkPolicy` has seen it. */
export function policyOf(row: PolicyRow): Policy {
  const { name, pattern, priority, definition } = row;
  return { name, pattern, priority, definition, applyTo: row["apply-to"] as Policy["applyTo"] };
}

/** Without the named limit, or without any. */
export function withoutLimit<Limits extends object>(limits: Limits, name: string | undefined): Partial<Limits> {
  return Object.fromEntries(Object.entries(limits).filter(([key]) => key !== (name ?? key))) as Partial<Limits>;
}

/** Tags may come one by one or with commas between them. */
export function splitTags(tags: readonly string[]): string[] {
  const split = tags
    .join()
    .split(",")
    .map((tag) => tag.trim());
  const distinct = [...new Set(split)].filter(Boolean);
  if (distinct.length > MAX_TAGS) throw invalid(`there may be ${MAX_TAGS} tags at most`);
  for (const tag of distinct) checkLength("a tag", tag);
  return distinct;
}
