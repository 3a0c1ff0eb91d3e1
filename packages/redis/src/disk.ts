import type { NodeConnection } from "./node-connection.js";

/**
 * Redis does not report its free disk. The server that embeds it measures that, and keeps the alarm's message under
 * this key while it is low, for every process that publishes.
 */
export const DISK_ALARM_KEY = "warren:disk-alarm";

/** The alarm's message, if it is raised. A Redis that cannot answer, as while it loads, takes no publishes either. */
export function readDiskAlarm(connection: NodeConnection): Promise<string | undefined> {
  return connection.call("GET", [DISK_ALARM_KEY]).then(
    (message) => (message ? String(message) : undefined),
    () => undefined,
  );
}
