import { listPending } from "@warrenmq/core";
import type { Registration } from "./registration.js";

/**
 * For a registration that is stale: a batch or a reply may have been lost, or undone by a failover. Stops deliveries,
 * adopts Redis's list of what the subscription holds, and lets them start again. If Redis refuses a step, the
 * registration's state says what to do next.
 */
export async function resync(registration: Registration): Promise<void> {
  if (!(await registration.ask("reset", { epoch: registration.beginEpoch() }))) return;
  const pending = await listPending(async (cursor) => {
    const page = await registration.ask("pending", { cursor });
    return registration.state === "in_step" ? page : undefined;
  });
  if (!pending) return;
  registration.tracker.reconcile(pending, registration.readAhead?.isRecalled ? "release" : "restore");
  registration.reopenWindow();
}
