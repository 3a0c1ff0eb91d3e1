import type { Alarm, NodeReport } from "@warrenmq/redis";
import { type Point, type Reading, reading, sum } from "./scrape.js";

/** The other two have RabbitMQ's names. */
const OWN_ALARMS: readonly Alarm["type"][] = ["replicas", "unreachable", "durability"];

export function* redisReadings(nodes: readonly NodeReport[], alarms: readonly Alarm[]): Generator<Reading> {
  const each = (read: (node: NodeReport) => number): Point[] =>
    nodes.map((node) => ({ value: read(node), labels: { node: node.address } }));
  const isRaised = (type: Alarm["type"]): number => Number(alarms.some((alarm) => alarm.type === type));
  const others = new Set([...OWN_ALARMS, ...alarms.map(({ type }) => type)]).difference(new Set(["memory", "disk"]));

  yield reading("rabbitmq_alarms_memory_used_watermark", "1 while a full Redis blocks publishers", isRaised("memory"));
  yield reading("rabbitmq_alarms_free_disk_space_watermark", "1 while a low disk blocks publishers", isRaised("disk"));
  yield reading(
    "warren_alarm",
    "1 while the alarm is raised",
    Array.from(others, (type) => ({ value: isRaised(type), labels: { type } })),
  );
  yield reading(
    "warren_redis_up",
    "1 if the primary answers",
    each((node) => Number(!node.error)),
  );
  yield reading(
    "warren_redis_memory_used_bytes",
    "Memory that the primary uses",
    each((node) => node.usedMemoryBytes),
  );
  yield reading(
    "warren_redis_memory_limit_bytes",
    "Memory at which publishers are blocked, or 0",
    each((node) => node.watermarkBytes),
  );
  yield reading(
    "warren_redis_replicas_in_sync",
    "Replicas that confirms wait for",
    each((node) => sum(node.replicas, ({ inSync }) => Number(inSync))),
  );

  // RabbitMQ's dashboard takes one from the other, to show how far publishers are from being blocked.
  const headroom = (node: NodeReport): number => node.watermarkBytes - node.usedMemoryBytes;
  const [fullest] = nodes.filter((node) => node.watermarkBytes > 0).sort((a, b) => headroom(a) - headroom(b));
  if (!fullest) return;
  yield reading(
    "rabbitmq_process_resident_memory_bytes",
    "Memory that the fullest primary uses",
    fullest.usedMemoryBytes,
  );
  yield reading("rabbitmq_resident_memory_limit_bytes", "Memory at which it blocks publishers", fullest.watermarkBytes);
}
