import {
  type Durability,
  fewestReplicas,
  levelOf,
  type NodeReport,
  RedisClient,
  SLOT_COUNT,
  STALE_REPLICA,
  waitsForReplicas,
} from "@warrenmq/redis";
import type { Finding } from "./rows.js";

/** The share of the watermark at which memory is worth a warning. */
const NEARLY_FULL = 0.85;
/** A longer pause of confirms makes publishes fail. */
const PUBLISH_DEADLINE_MS = 60_000;

export interface Installation {
  readonly deployment: "single" | "sentinel" | "cluster";
  readonly durability: Durability;
  readonly nodes: readonly NodeReport[];
}

type Verdict = Omit<Finding, "check">;
type NodeCheck = (node: NodeReport, installation: Installation) => Verdict;

const ok = (detail: string): Verdict => ({ level: "ok", detail });
const mebibytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
const configure = (...settings: string[]): string =>
  `Put ${settings.map((setting) => `\`${setting}\``).join(", ")} in redis.conf, or use CONFIG SET and CONFIG REWRITE.`;

const persistence: NodeCheck = (node, { durability }) => {
  const level = durability.strict ? "problem" : "warning";
  if (node.appendFsync === undefined) {
    if (levelOf(durability) === "replicated") return ok("not checked, since a replica holds each confirmed message");
    const remedy = "Allow CONFIG GET, or give Redis a replica and run `mqctl set_durability replicated`.";
    return { level, detail: "Redis refuses CONFIG GET, so fsync cannot be checked", remedy };
  }
  const missing = [
    !node.appendOnly && "appendonly yes",
    node.appendFsync !== "always" && "appendfsync always",
    node.noAppendFsyncOnRewrite === true && "no-appendfsync-on-rewrite no",
  ].filter((setting) => setting !== false);
  if (missing.length > 0)
    return { level, detail: "a crash can lose confirmed messages", remedy: configure(...missing) };
  const remedy = "Add `+bgrewriteaof` to the ACL rules of Warren's Redis user.";
  if (node.tornLogCure === "none") {
    const detail = "a log that a crash has torn could not be rewritten, and would be replayed wrongly";
    return { level, detail, remedy: `${remedy} Or: ${configure("aof-load-truncated no")}` };
  }
  if (node.tornLogCure === "padding") {
    return {
      level: "warning",
      detail: "after a restart, calls wait while the log is padded to its next rewrite",
      remedy,
    };
  }
  return ok("every write reaches the disk before it is confirmed");
};

const eviction: NodeCheck = ({ evictionPolicy, maxMemoryBytes }) => {
  if (evictionPolicy === "noeviction") return ok("Redis never evicts keys");
  return {
    level: maxMemoryBytes > 0 ? "problem" : "warning",
    detail: `the policy ${evictionPolicy} lets Redis delete queues once it reaches maxmemory`,
    remedy: configure("maxmemory-policy noeviction"),
  };
};

const memory: NodeCheck = ({ usedMemoryBytes, maxMemoryBytes, watermarkBytes }) => {
  const used = `${mebibytes(usedMemoryBytes)} used`;
  const setLimit = `${configure("maxmemory SIZE")} Take about half of the machine's or the container's.`;
  if (watermarkBytes === 0) {
    return { level: "warning", detail: `${used} and no limit, so a backlog can exhaust the machine`, remedy: setLimit };
  }
  const detail = `${used}, and publishers are blocked above ${mebibytes(watermarkBytes)}`;
  if (maxMemoryBytes === 0 && usedMemoryBytes <= watermarkBytes) {
    const assumption = "With no maxmemory, that assumes that Redis has its whole machine";
    return { level: "warning", detail: `${detail}. ${assumption}`, remedy: setLimit };
  }
  if (usedMemoryBytes < watermarkBytes * NEARLY_FULL) return ok(detail);
  const remedy =
    "Consume or purge the largest queues (`mqctl list_queues name message_bytes_ready`), or raise maxmemory.";
  return { level: usedMemoryBytes > watermarkBytes ? "problem" : "warning", detail, remedy };
};

const replicas: NodeCheck = (node, { deployment, durability }) => {
  const floor = fewestReplicas(durability, deployment);
  const lagging = node.replicas.filter((replica) => !replica.inSync);
  const inSync = node.replicas.length - lagging.length;
  if (node.waitRefusal && waitsForReplicas(durability) && Math.max(floor, inSync) > 0) {
    const detail = `Redis refuses WAIT (${node.waitRefusal}), so nothing shows that a replica holds a message`;
    return { level: "problem", detail, remedy: "Allow WAIT for Warren's Redis user." };
  }
  if (node.hasPromotableStaleReplica && durability.strict && durability.minReplicas === undefined) {
    return { level: "problem", detail: STALE_REPLICA.cause, remedy: STALE_REPLICA.remedy };
  }
  if (inSync < floor) {
    const lowered =
      inSync === 0 && levelOf(durability) === "replicated"
        ? "relaxed --min-replicas default"
        : `--min-replicas ${inSync}`;
    const remedy = `Bring a replica back, or run \`mqctl set_durability ${lowered}\`.`;
    return {
      level: "problem",
      detail: `${inSync} in sync of the ${floor} required, so confirms are held back`,
      remedy,
    };
  }
  if (lagging.length > 0) {
    const detail = `${lagging.map((replica) => replica.address).join(", ")} not in sync, so promotion would lose messages`;
    return { level: "warning", detail, remedy: "Wait for the sync to end. If it does not, read the replica's log." };
  }
  if (inSync > 0 && floor === 0 && deployment === "cluster" && node.staleReplicaWindowMs > PUBLISH_DEADLINE_MS) {
    const seconds = Math.round(node.staleReplicaWindowMs / 1000);
    const pause = Number.isFinite(seconds) ? `for up to ${seconds} s` : "until one is back";
    return {
      level: "warning",
      detail: `${inSync} in sync, and with none confirms would be held back ${pause}`,
      remedy: configure("cluster-node-timeout 5000", "cluster-replica-validity-factor 4", "repl-timeout 20"),
    };
  }
  if (inSync > 0) return ok(`${inSync} in sync`);
  const remedy = `Start a Redis on another machine as a replica of ${node.address}.`;
  return { level: "warning", detail: "none, so losing this machine's disk loses its messages", remedy };
};

const NODE_CHECKS = { persistence, eviction, memory, replicas };

function unreachable({ address, error = "" }: NodeReport): Finding {
  const detail = error.includes(address) ? error : `${address}: ${error}`;
  const remedy = "Start it, or fail over to its replica. Its queues are unavailable until then.";
  return { check: "reachable", level: "problem", detail, remedy };
}

/** Needs none of Warren's data, so it answers even when the primary that holds the settings is the one that is down. */
export async function findOutages(url: string): Promise<Finding[]> {
  const redis = await RedisClient.connect(url);
  try {
    const nodes = await redis.describeNodes();
    const slots: Finding[] = redis.kind === "cluster" ? [{ check: "slots", ...examineSlots(nodes) }] : [];
    const down = nodes.filter((node) => node.error !== undefined).map(unreachable);
    return [...down, ...slots.filter((finding) => finding.level === "problem")];
  } finally {
    await redis.close();
  }
}

function examineNode(node: NodeReport, installation: Installation): Finding[] {
  if (node.error !== undefined) return [unreachable(node)];
  return Object.entries(NODE_CHECKS).map(([check, examine]) => {
    const verdict = examine(node, installation);
    return { check, ...verdict, detail: `${node.address}: ${verdict.detail}` };
  });
}

function examineSlots(nodes: readonly NodeReport[]): Verdict {
  const served = nodes.flatMap((node) => node.slots).reduce((sum, [first, last]) => sum + last - first + 1, 0);
  if (served === SLOT_COUNT) return ok(`all are served, by ${nodes.length} primaries`);
  return {
    level: "problem",
    detail: `${SLOT_COUNT - served} have no primary`,
    remedy: "Run `redis-cli --cluster fix`.",
  };
}

/** A problem stops Warren or breaks a promise now. A warning is a risk that the operator may have chosen. */
export function examine(installation: Installation): Finding[] {
  const findings = installation.nodes.flatMap((node) => examineNode(node, installation));
  if (installation.deployment === "cluster") findings.push({ check: "slots", ...examineSlots(installation.nodes) });
  if (levelOf(installation.durability) === "relaxed") {
    const remedy = "Once the persistence checks pass, run `mqctl set_durability strict`.";
    findings.push({ check: "durability", level: "warning", detail: "relaxed, so an unsafe Redis is accepted", remedy });
  }
  return findings;
}
