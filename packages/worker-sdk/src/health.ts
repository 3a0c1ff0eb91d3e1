import type { ConnectionParts } from "./consuming/consumer.js";
import { reasonOf } from "./errors.js";
import { checkOptions, integer, LONGEST_LOCAL_TIMER_MS } from "./options.js";
import { atMost } from "./waiting.js";

export interface HealthOptions {
  /** How long the broker has to answer. Default 800, which is within the second that a Kubernetes probe allows. */
  readonly timeoutMs?: number;
}

export interface Health {
  /** The broker answers and takes publishes, and no consumer or outbox relay is interrupted. */
  readonly healthy: boolean;
  /** A sentence for each thing that is wrong. */
  readonly problems: readonly string[];
}

const DEFAULT_TIMEOUT_MS = 800;

export async function checkHealth(
  connection: ConnectionParts,
  isClosing: boolean,
  options: HealthOptions,
): Promise<Health> {
  checkOptions("health", options, { timeoutMs: integer(1, LONGEST_LOCAL_TIMER_MS) });
  if (isClosing) return { healthy: false, problems: ["The connection is closed"] };
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const { transport, status, consumers, relays } = connection;
  let failures = [`The broker did not answer within ${timeoutMs} ms`];
  const pinging = transport.ping().then(
    () => (failures = []),
    (error: unknown) => (failures = [reasonOf(error)]),
  );
  await atMost(timeoutMs, pinging);
  const interrupted = consumers.values().filter((consumer) => consumer.isInterrupted);
  const problems = [
    ...failures,
    ...status.alarms.map(({ message }) => message),
    ...interrupted.map(({ queue }) => `The consumer of queue '${queue}' is interrupted`),
    ...relays.values().flatMap(({ problem }) => (problem ? [`The outbox cannot be read: ${problem}`] : [])),
  ];
  return { healthy: problems.length === 0, problems };
}
