import type { Verdict } from "@warrenmq/base";
import { MOST_HELD_WITH_READ_AHEAD, type QueueLocation, type Vhost } from "@warrenmq/core";
import type { SubscriptionOptions } from "../options.js";
import { ReadAhead, type ReadAheadHost } from "./read-ahead.js";

/** This process's subscriptions that are reading ahead now, each with its queue's name. */
const activeIn = new WeakMap<Vhost, Map<ReadAhead, string>>();

export function readAheadFor(
  vhost: Vhost,
  { definition, partition }: QueueLocation,
  options: SubscriptionOptions,
  loop: Pick<ReadAheadHost, "registration" | "buffer" | "releaseBuffer" | "flush">,
): ReadAhead | undefined {
  if (!options.readAhead || (options.prefetch ?? Infinity) >= MOST_HELD_WITH_READ_AHEAD) return undefined;
  const active = activeIn.getOrInsertComputed(vhost, () => new Map());
  const returnsAtOnce = ({ verdict }: Verdict): boolean => {
    if (verdict !== "fail") return verdict === "requeue" || verdict === "restore" || verdict === "release";
    return [options.retry, vhost.definitions.settingsOf(definition).retry].some((retry) => retry?.initialDelayMs === 0);
  };
  const readAhead: ReadAhead = new ReadAhead({
    ...loop,
    returnsAtOnce,
    watchForStall: options.readAhead === "watched" ? (watch) => partition.inbox.watchForStall(watch) : undefined,
    setActive: (isActive) => (isActive ? active.set(readAhead, definition.name) : active.delete(readAhead)),
  });
  return readAhead;
}

/** Returns what this process has read ahead from the queue, for a count, a purge or a get that must find it there. */
export async function returnReadAhead(vhost: Vhost, queue: string): Promise<void> {
  const stopping: Promise<void>[] = [];
  for (const [readAhead, name] of activeIn.get(vhost) ?? []) {
    // A consumer that keeps up hides nothing, and must not be slowed by a client that declares before each publish.
    if (name === queue && readAhead.hasWaiting) stopping.push(readAhead.stop());
  }
  await Promise.all(stopping);
}
