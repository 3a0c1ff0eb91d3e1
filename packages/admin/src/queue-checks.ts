import { describeResource, mapInBatches } from "@warrenmq/base";
import type { Broker, QueueHealth } from "@warrenmq/core";
import type { Finding } from "./rows.js";

const QUEUES_AT_ONCE = 50;
const RECENT_REPAIR_MS = 24 * 60 * 60_000;

function findingOf(resource: string, { failure, lastRepair }: QueueHealth = {}): Finding | undefined {
  if (failure) {
    const remedy = "Find what else writes to Warren's keys. Deleting the queue and declaring it again ends the damage.";
    return { check: "queues", level: "problem", detail: `${resource} could not be repaired: ${failure}`, remedy };
  }
  if (!lastRepair || lastRepair.ageMs > RECENT_REPAIR_MS) return undefined;
  const detail = `${resource} was repaired ${Math.round(lastRepair.ageMs / 1000)} s ago: ${lastRepair.cause}`;
  return { check: "queues", level: "warning", detail, remedy: "Its consumers may get some messages a second time." };
}

/** Compares every queue's counters with what it holds, which has any that differ repaired. */
export async function checkQueues(broker: Broker): Promise<Finding[]> {
  await broker.system.refresh();
  const findings: Finding[] = [];
  let count = 0;
  for (const name of [...broker.vhosts.records.keys()]) {
    const vhost = broker.vhost(name);
    await vhost.refresh();
    await mapInBatches([...vhost.definitions.queues.values()], QUEUES_AT_ONCE, async (queue) => {
      const finding = findingOf(describeResource("queue", queue.name, name), await vhost.contents.check(queue));
      if (finding) findings.push(finding);
      count++;
    });
  }
  const sound: Finding = { check: "queues", level: "ok", detail: `the counters of all ${count} match what they hold` };
  return findings.length > 0 ? findings : [sound];
}
