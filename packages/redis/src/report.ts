import { AwaitedReplicas, replicaTimeoutsOf } from "./awaited-replicas.js";
import { NO_KNOWN_REPLICAS, readClusterReplicas } from "./known-replicas.js";
import { memoryOf } from "./memory.js";
import type { Primary } from "./primary.js";
import { type ReplicaReport, replicasOf } from "./replicas.js";
import { type Fields, parseInfo } from "./replies.js";
import { type NodeSettings, readSettings, risksAt, type TornLogCure } from "./settings.js";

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
  /** Publishers are blocked above it. It follows from maxmemory or, with none set, the machine's memory. */
  readonly watermarkBytes: number;
  readonly evictionPolicy: string;
  readonly appendOnly: boolean;
  /** Undefined where Redis refuses CONFIG GET. */
  readonly appendFsync: string | undefined;
  readonly noAppendFsyncOnRewrite: boolean | undefined;
  /** Why the node could lose a confirmed message. Empty if it is safe. */
  readonly unsafeReasons: readonly string[];
  readonly tornLogCure: TornLogCure;
  /** What Redis answers to WAIT, if it refuses that. */
  readonly waitRefusal: string | undefined;
  readonly replicas: readonly ReplicaReport[];
  /** No replica is in sync, and the Cluster could still promote one. */
  readonly hasPromotableStaleReplica: boolean;
  /** The longest that the loss of its replicas holds confirms back in a Cluster. Infinity if there is no limit. */
  readonly staleReplicaWindowMs: number;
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
  let settings: NodeSettings | undefined;
  let known = NO_KNOWN_REPLICAS;
  let error: string | undefined;
  try {
    const { connection } = await primary.open(primary.plain);
    [info, settings] = await Promise.all([connection.call("INFO", []).then(parseInfo), readSettings(connection)]);
    if (isCluster) known = await readClusterReplicas(connection);
  } catch (failure) {
    error = (failure as Error).message;
  }
  const memory = memoryOf(info);
  const values = settings?.values ?? {};
  const timeouts = replicaTimeoutsOf(values, isCluster);
  const awaited = new AwaitedReplicas();
  awaited.update(info, known, timeouts);
  const rewriteExemption = values["no-appendfsync-on-rewrite"];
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
    appendFsync: values.appendfsync,
    noAppendFsyncOnRewrite: rewriteExemption === undefined ? undefined : rewriteExemption === "yes",
    unsafeReasons: settings ? risksAt("strict", settings) : [],
    tornLogCure: settings?.tornLogCure ?? "none",
    waitRefusal: settings?.waitRefusal,
    replicas: replicasOf(info, timeouts.maxLagMs),
    hasPromotableStaleReplica: awaited.isStaleOnePromotable,
    staleReplicaWindowMs: timeouts.linkTimeoutMs + timeouts.validityMs,
    connectedClients: Number(info.connected_clients ?? 0),
    cpuSeconds: Number(info.used_cpu_user ?? 0) + Number(info.used_cpu_sys ?? 0),
  };
}
