import { WarrenError } from "@warrenmq/base";
import type { Definitions } from "../catalog/definitions.js";
import { checkShortString } from "../message/envelope.js";

/** RabbitMQ drops line breaks from the names of queues and exchanges wherever a client gives one. */
export function cleanName(name: string, kind: "queue" | "exchange"): string {
  checkShortString(name, `${kind} name`);
  return name.replace(/[\r\n]/g, "");
}

export function checkNotReserved(kind: "queue" | "exchange", name: string): void {
  if (name.startsWith("amq.")) {
    throw new WarrenError("access_refused", `${kind} name '${name}' contains reserved prefix 'amq.*'`);
  }
}

export function checkNotDefault(exchange: string): void {
  if (exchange === "") throw new WarrenError("access_refused", "operation not permitted on the default exchange");
}

export function lockedError(definitions: Definitions, name: string): WarrenError {
  return new WarrenError(
    "resource_locked",
    `cannot obtain exclusive access to locked ${definitions.describe("queue", name)}. It could be originally declared ` +
      "on another connection or the exclusive property value does not match that of the original declaration.",
  );
}

/** `connection` is who asks. An operator, who gives none, may use any queue. */
export function checkOwner(
  definitions: Definitions,
  queue: { name: string; owner?: string },
  connection?: string,
): void {
  if (queue.owner !== undefined && connection !== undefined && queue.owner !== connection) {
    throw lockedError(definitions, queue.name);
  }
}
