import { WarrenError } from "@warrenmq/base";
import type { DurabilityLevel } from "./durability.js";
import type { NodeConnection } from "./node-connection.js";
import { type Fields, parseInfo, parsePairs, refusalOf } from "./replies.js";

const NAMES = [
  "appendonly",
  "appendfsync",
  "no-appendfsync-on-rewrite",
  "aof-load-truncated",
  "auto-aof-rewrite-percentage",
  "auto-aof-rewrite-min-size",
  "cluster-node-timeout",
  "cluster-replica-validity-factor",
  "repl-ping-replica-period",
  "repl-timeout",
];
const REQUIRED = { appendonly: "yes", appendfsync: "always", "no-appendfsync-on-rewrite": "no" };
/** Beyond these, padding the log up to its next automatic rewrite would take too long. */
const MAX_REWRITE_MIN_BYTES = 2 ** 30;
const MAX_REWRITE_PERCENTAGE = 400;
const MAY_REWRITE_SCRIPT = "return redis.acl_check_cmd('BGREWRITEAOF') and 1 or 0";

/** How a log that may be torn is made safe after a restart. See torn-log.ts. */
export type TornLogCure = "rewrite" | "padding" | "unneeded" | "none";

/** The part of a node's configuration that bears on durability. */
export interface NodeSettings {
  /** Empty if Redis will not show them. */
  readonly values: Fields;
  readonly tornLogCure: TornLogCure;
  /** Why a crash could lose a write that the node has answered. */
  readonly diskRisks: readonly string[];
  /** Why a full node could delete keys. */
  readonly evictionRisks: readonly string[];
  /** What Redis answers to WAIT, if it refuses that. */
  readonly waitRefusal: string | undefined;
}

export async function readSettings(connection: NodeConnection): Promise<NodeSettings> {
  const [config, memory, mayRewrite, wait] = await Promise.all([
    connection.call("CONFIG", ["GET", ...NAMES]).then(parsePairs, refusalOf),
    // Unlike CONFIG, managed services allow it.
    connection.call("INFO", ["memory"]).then(parseInfo),
    connection.call("EVAL_RO", [MAY_REWRITE_SCRIPT, 0]).catch(refusalOf),
    connection.call("WAIT", [0, 1]).catch(refusalOf),
  ]);
  const values = typeof config === "string" ? {} : config;
  const tornLogCure = mayRewrite === 1 ? "rewrite" : cureWithoutRewrite(values);
  const { maxmemory = "0", maxmemory_policy: policy = "noeviction" } = memory;
  return {
    values,
    tornLogCure,
    diskRisks:
      typeof config === "string"
        ? [`its settings cannot be checked, because CONFIG GET fails (${config})`]
        : diskRisksOf(values, tornLogCure),
    evictionRisks:
      maxmemory === "0" || policy === "noeviction" ? [] : [`maxmemory-policy is ${policy} and must be noeviction`],
    waitRefusal: typeof wait === "string" ? wait : undefined,
  };
}

function cureWithoutRewrite(values: Fields): TornLogCure {
  // Redis then refuses to start from a torn log, and redis-check-aof cuts off the whole transaction.
  if (values["aof-load-truncated"] === "no") return "unneeded";
  const percentage = Number(values["auto-aof-rewrite-percentage"]);
  const minBytes = Number(values["auto-aof-rewrite-min-size"]);
  return percentage > 0 && percentage <= MAX_REWRITE_PERCENTAGE && minBytes <= MAX_REWRITE_MIN_BYTES
    ? "padding"
    : "none";
}

function diskRisksOf(values: Fields, cure: TornLogCure): string[] {
  const risks = Object.entries(REQUIRED)
    .filter(([name, value]) => values[name] !== value)
    .map(([name, value]) => `${name} is ${values[name] ?? "hidden"} and must be ${value}`);
  if (cure !== "none") return risks;
  return [
    ...risks,
    "a log that a crash has torn could not be rewritten, so this login must be allowed BGREWRITEAOF, or " +
      `aof-load-truncated must be no, or auto-aof-rewrite-percentage must be from 1 to ${MAX_REWRITE_PERCENTAGE} ` +
      "with an auto-aof-rewrite-min-size of at most 1gb",
  ];
}

/** What `level` holds against a node. Empty if it accepts it. */
export function risksAt(level: DurabilityLevel, { diskRisks, evictionRisks }: NodeSettings): readonly string[] {
  if (level === "relaxed") return [];
  return level === "strict" ? [...diskRisks, ...evictionRisks] : evictionRisks;
}

export function unsafeSettings(address: string, level: DurabilityLevel, settings: NodeSettings): WarrenError {
  const relyOnReplica =
    level === "strict" && settings.diskRisks.length > 0
      ? " If you cannot, as on a managed Redis, give it a replica and run `mqctl set_durability replicated`."
      : "";
  return new WarrenError(
    "unsafe_redis",
    `Redis at ${address} could lose confirmed messages: ${risksAt(level, settings).join("; ")}. ` +
      `Change that, as \`mqctl doctor\` shows.${relyOnReplica} To accept the risk, run \`mqctl set_durability relaxed\`.`,
  );
}

export function refusedWait(address: string, refusal: string): WarrenError {
  return new WarrenError(
    "unsafe_redis",
    `Redis at ${address} refuses WAIT (${refusal}), so nothing shows that a replica holds a message. Allow WAIT, or ` +
      "accept the risk with `mqctl set_durability relaxed --min-replicas default`.",
  );
}
