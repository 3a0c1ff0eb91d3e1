import { WarrenError } from "@warrenmq/base";
import type { NodeConnection } from "./node-connection.js";
import { type Fields, isPassing, parsePairs } from "./replies.js";

const NAMES = [
  "appendonly",
  "appendfsync",
  "no-appendfsync-on-rewrite",
  "maxmemory",
  "maxmemory-policy",
  "cluster-node-timeout",
];

/** The part of a node's configuration that bears on durability. */
export interface NodeSettings {
  /** Empty if Redis will not show them. */
  readonly values: Fields;
  /** Why this node could lose a confirmed message. Empty if it is safe. */
  readonly unsafeReasons: readonly string[];
}

export async function readSettings(connection: NodeConnection): Promise<NodeSettings> {
  let values: Fields;
  try {
    values = parsePairs(await connection.call("CONFIG", ["GET", ...NAMES]));
  } catch (error) {
    if (isPassing(error)) throw error;
    const refusal = (error as Error).message.split(", with args", 1)[0];
    return { values: {}, unsafeReasons: [`its settings cannot be checked, because CONFIG GET fails (${refusal})`] };
  }
  const required = {
    appendonly: "yes",
    appendfsync: "always",
    "no-appendfsync-on-rewrite": "no",
    ...(values.maxmemory !== "0" && { "maxmemory-policy": "noeviction" }),
  };
  const unsafeReasons = Object.entries(required)
    .filter(([name, value]) => values[name] !== value)
    .map(([name, value]) => `${name} is ${values[name] ?? "hidden"} and must be ${value}`);
  return { values, unsafeReasons };
}

export function unsafeRedis(address: string, { unsafeReasons }: NodeSettings): WarrenError {
  return new WarrenError(
    "unsafe_redis",
    `Redis at ${address} could lose confirmed messages: ${unsafeReasons.join("; ")}. ` +
      "Either run Redis with `appendonly yes`, `appendfsync always`, `no-appendfsync-on-rewrite no` and " +
      "`maxmemory-policy noeviction`, and allow CONFIG GET; or accept the risk with `mqctl set_durability relaxed`.",
  );
}
