// Whether a vhost's firehose is on.
import { type Broker, VHOSTS, type VhostRecord } from "@warrenmq/core";
import { requireVhost } from "./records.js";

const TOPIC = "tracing";

/** By the process's copy of the vhosts. */
export function isTracing(broker: Broker, vhost: string): boolean {
  return broker.vhosts.records.get(vhost)?.tracing ?? false;
}

/** Resolves once the servers know, so that the very next message is traced, or is not. */
export async function setTracing(broker: Broker, vhost: string, tracing: boolean): Promise<void> {
  await broker.system.update((draft) => {
    draft.set(VHOSTS, vhost, { ...requireVhost<VhostRecord>(draft, vhost), tracing });
  });
  await broker.bus.ask(TOPIC, null);
}

/** Makes `setTracing` wait for this process. Returns what stops that. */
export function followTracing(broker: Broker): () => void {
  return broker.bus.answer(TOPIC, () => broker.system.refresh()).stop;
}
