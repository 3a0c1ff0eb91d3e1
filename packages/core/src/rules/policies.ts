import { faultOf, QUEUE_OPTIONS, type QueueOption, type QueueType, WarrenError } from "@warrenmq/base";
import type { Policy } from "../model/definitions.js";
import { checkPattern, compilePattern } from "./pattern.js";

type Subject = QueueType | "exchange";

const SUBJECTS: Readonly<Record<Policy["applyTo"], readonly Subject[]>> = {
  all: ["classic", "quorum", "exchange"],
  queues: ["classic", "quorum"],
  classic_queues: ["classic"],
  quorum_queues: ["quorum"],
  exchanges: ["exchange"],
};

const ALTERNATE_EXCHANGE: QueueOption = { accepts: { kind: "text" }, policy: "argument" };

/** The rule for a policy key, or nothing if Warren has no such key. */
export function policyOption(key: string): QueueOption | undefined {
  const option = key === "alternate-exchange" ? ALTERNATE_EXCHANGE : QUEUE_OPTIONS.get(key);
  return option?.policy && option;
}

export function checkPolicy(policy: Policy): void {
  const invalid = (detail: string): WarrenError =>
    new WarrenError("invalid_argument", `invalid policy '${policy.name}': ${detail}`);
  const { definition } = policy;
  if (policy.name === "" || Buffer.byteLength(policy.name) > 255) throw invalid("a name has 1 to 255 bytes");
  if (!Object.hasOwn(SUBJECTS, policy.applyTo)) {
    throw invalid(`apply-to '${policy.applyTo}' is not one of ${Object.keys(SUBJECTS).join(", ")}`);
  }
  if (!Number.isSafeInteger(policy.priority)) throw invalid("the priority must be an integer");
  if (typeof policy.pattern !== "string") throw invalid("the pattern must be a string");
  checkPattern(policy.pattern);
  if (typeof definition !== "object" || definition === null || Array.isArray(definition)) {
    throw invalid("the definition must be a JSON object");
  }
  if (Object.keys(definition).length === 0) throw invalid("the definition is empty");
  for (const [key, value] of Object.entries(definition)) {
    const option = policyOption(key);
    if (!option) throw invalid(`'${key}' is not a policy setting that Warren supports`);
    const fault = faultOf(option, value, JSON.stringify(value));
    if (fault) throw invalid(`'${key}': ${fault}`);
  }
}

/** Besides the limits, which an operator can only tighten. */
const OPERATOR_OVERRIDES: readonly string[] = ["overflow", "queue-version", "target-group-size"];

export function checkOperatorPolicy(policy: Policy): void {
  checkPolicy(policy);
  for (const key of Object.keys(policy.definition)) {
    if (policyOption(key)?.policy === "lower" || OPERATOR_OVERRIDES.includes(key)) continue;
    const detail = `'${key}' is not a limit, so an operator policy cannot set it`;
    throw new WarrenError("invalid_argument", `invalid operator policy '${policy.name}': ${detail}`);
  }
}

/** A negative number stands for no limit. */
export function stricter(a: number, b: number): number {
  return a < 0 || b < 0 ? Math.max(a, b) : Math.min(a, b);
}

/** What a queue's policy and its operator policy come to together. */
export function effectivePolicy(policy: Policy | undefined, operatorPolicy: Policy | undefined): Policy | undefined {
  if (!policy || !operatorPolicy) return policy ?? operatorPolicy;
  const definition = { ...policy.definition };
  for (const [key, value] of Object.entries(operatorPolicy.definition)) {
    const isLimit = key in definition && policyOption(key)?.policy === "lower";
    definition[key] = isLimit ? stricter(definition[key] as number, value as number) : value;
  }
  return { ...policy, definition };
}

function suits(policy: Policy, subject: Subject): boolean {
  if (!SUBJECTS[policy.applyTo].includes(subject)) return false;
  if (subject === "exchange") return true;
  return Object.keys(policy.definition).every((key) => (QUEUE_OPTIONS.get(key)?.onlyFor ?? subject) === subject);
}

/** The matching policy of the highest priority. A tie goes to the first name, so that every process agrees. */
export function policyFor(policies: Iterable<Policy>, name: string, kind: Subject): Policy | undefined {
  if (kind === "exchange" && name === "") return undefined;
  let best: Policy | undefined;
  for (const policy of policies) {
    const outranks =
      !best || policy.priority > best.priority || (policy.priority === best.priority && policy.name < best.name);
    if (outranks && suits(policy, kind) && compilePattern(policy.pattern)(name)) best = policy;
  }
  return best;
}
