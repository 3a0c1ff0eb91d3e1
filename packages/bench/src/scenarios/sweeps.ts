// Each sweep varies one thing. The points that are core scenarios are left out here.
import { spell } from "../numbers.js";
import { BACKLOG, BULK, FLEET, MANY_QUEUES, pipelined, SPREAD } from "../workload.js";
import { AND_RABBITMQ, counted, type Goal, type Scenario, scenario, spellBytes, windowFor } from "./scenario.js";

function goalAt(bodyBytes: number): Goal | undefined {
  if (bodyBytes < 2000) return undefined;
  return { ...(bodyBytes <= 32_000 ? { sdk: 1.5, amqp: 1 } : { sdk: 1, amqp: 0.9 }), peers: ["quorum"] };
}

export function bodySize(bodyBytes: number): Scenario {
  const [size, inFlight] = [spellBytes(bodyBytes), windowFor(bodyBytes, 100)];
  return scenario(
    `body-${size.replace(" ", "").toLowerCase()}`,
    `${size} bodies, ${inFlight} in flight`,
    { ...pipelined(inFlight), bodyBytes },
    { subjects: AND_RABBITMQ, goal: goalAt(bodyBytes) },
  );
}

const onRabbitmq = { subjects: AND_RABBITMQ };

export const SWEEPS: readonly Scenario[] = [
  ...[1, 4, 64].map((publishers) =>
    scenario(`publishers-${publishers}`, `Fleet with ${counted(publishers, "publisher")}`, { ...FLEET, publishers }),
  ),
  ...[10, 100].map((inFlight) =>
    scenario(`in-flight-${inFlight}`, `Fleet with ${inFlight} in flight at each publisher`, { ...FLEET, inFlight }),
  ),
  ...[1, 4, 64].map((workers) =>
    scenario(`workers-${workers}`, `Fleet with ${counted(workers, "worker")}`, { ...FLEET, workers }),
  ),
  ...[1, 10, 100, 0].map((prefetch) =>
    scenario(
      `prefetch-${prefetch || "unlimited"}`,
      `One worker behind a backlog, prefetch ${prefetch ? spell(prefetch) : "unlimited"}`,
      { ...BACKLOG, prefetch },
      onRabbitmq,
    ),
  ),
  ...[4, 16].map((queues) => scenario(`queues-${queues}`, `Fleet over ${queues} queues`, { ...FLEET, queues })),
  scenario("many-queues", "100 queues, 20 publishers, 100 workers, prefetch 10", MANY_QUEUES, onRabbitmq),
  scenario("spread", "100 queues, one publisher, 5,000 in flight, prefetch 100", SPREAD, onRabbitmq),
  ...[100, 1000, 2000, 16_000, 34_000, 64_000, 256_000, 2 ** 20].map(bodySize),
  ...[1, 10].map((fsyncMs) =>
    scenario(`fleet-fsync-${fsyncMs}ms`, `Fleet, ${fsyncMs} ms fsync`, { ...FLEET, fsyncMs }),
  ),
  scenario("bulk-fsync-2ms", "Bulk, 2 ms fsync", { ...BULK, fsyncMs: 2 }, onRabbitmq),
];
