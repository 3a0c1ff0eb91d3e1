import { memoryOf } from "./memory.js";
import type { Primary } from "./primary.js";
import { maxLagMs, type ReplicaReport, replicasOf } from "./replicas.js";
import { type Fields, parseInfo } from "./replies.js";
import { type NodeSettings, readSettings } from "./settings.js";

/** The state of one primary, for status pages and `doctor`. */
export interface NodeReport {
  readonly address: string;
  /** Why the node could not be read. The figures are then zero. */
  readonly error: string | undefined;
  readonly server: "redis" | "valkey";
  readonly version: string;
  readonly uptimeSeconds: number;
  readonly slots: readonly (readonly [first: number, last: number])[];
  readonly usedMemoryBytes: number;
  /** 0 when there is no limit. */
  readonly maxMemoryBytes: number;
  /** Publishers are blocked above it. 0 when there is no limit. */
  readonly watermarkBytes: number;
  readonly evictionPolicy: string;
  readonly appendOnly: boolean;
  /** Undefined where Redis refuses CONFIG GET. */
  readonly appendFsync: string | undefined;
  readonly noAppendFsyncOnRewrite: boolean | undefined;
  /** Why the node could lose a confirmed message. Empty if it is safe. */
  readonly unsafeReasons: readonly string[];
  readonly replicas: readonly ReplicaReport[];
  readonly connectedClients: number;
  /** User and system time since the node started. */
  readonly cpuSeconds: number;
}

/** The watchdog bounds the wait for a silent node. */
export async function describeNode(
  primary: Primary,
  slots: NodeReport["slots"],
  isCluster: boolean,
): Promise<NodeReport> {
  let info: Fields = {};
  let settings: NodeSettings = { values: {}, unsafeReasons: [] };
  let error: string | undefined;
  try {
    const { connection } = await primary.open(primary.plain);
    [info, settings] = await Promise.all([connection.call("INFO", []).then(parseInfo), readSettings(connection)]);
  } catch (failure) {
    error = (failure as Error).message;
  }
  const memory = memoryOf(info);
  const rewriteExemption = settings.values["no-appendfsync-on-rewrite"];
  return {
    address: primary.address,
    error,
    server: info.valkey_version ? "valkey" : "redis",
    version: info.valkey_version ?? info.redis_version ?? "",
    uptimeSeconds: Number(info.uptime_in_seconds ?? 0),
    slots,
    usedMemoryBytes: memory.usedBytes,
    maxMemoryBytes: memory.maxBytes,
    watermarkBytes: memory.watermarkBytes,
    evictionPolicy: info.maxmemory_policy ?? "",
    appendOnly: info.aof_enabled === "1",
    appendFsync: settings.values.appendfsync,
    noAppendFsyncOnRewrite: rewriteExemption === undefined ? undefined : rewriteExemption === "yes",
    unsafeReasons: settings.unsafeReasons,
    replicas: replicasOf(info, maxLagMs(isCluster, settings)),
    connectedClients: Number(info.connected_clients ?? 0),
    cpuSeconds: Number(info.used_cpu_user ?? 0) + Number(info.used_cpu_sys ?? 0),
  };
}
