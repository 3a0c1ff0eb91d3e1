import type { Partition } from "../partitions/partition.js";
import type { Subject } from "../queues/admin-operations.js";
import type { Vhosts } from "../vhost/vhosts.js";
import type { QueueChecker } from "./queue-checker.js";

export interface AuditTools {
  readonly vhosts: Vhosts;
  readonly checker: QueueChecker;
}

/** Makes a queue's state and its definition agree, whichever step its creation, deletion or policy change stopped at. */
export async function audit(
  { vhosts, checker }: AuditTools,
  partition: Partition,
  subject: string,
  dueAt: number,
): Promise<void> {
  const { vhost: vhostName, name, queue: id } = JSON.parse(subject) as Subject;
  const vhost = vhosts.get(vhostName);
  if (id === undefined || name === undefined) {
    await vhost.policies.applyToQueues();
  } else {
    await vhost.refresh();
    const definition = vhost.definitions.queues.get(name);
    if (definition?.id !== id) await partition.administer({ op: "delete", queue: id });
    else if ((await checker.check(vhost, definition)) && !(await vhost.queues.configure(definition))) {
      await vhost.queues.forget(definition);
    }
  }
  await partition.administer({ op: "finishChore", subject, queue: id, dueAt });
}
