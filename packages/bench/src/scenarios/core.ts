import { BACKLOG, BULK, FLEET } from "../workload.js";
import { AND_BULLMQ, PEERS_THAT_SYNC, type Scenario, scenario } from "./scenario.js";
import { bodySize } from "./sweeps.js";

/** The work that Warren is judged by first. Its runs are the longest. */
export const CORE: readonly Scenario[] = [
  scenario("fleet", "Fleet: 16 publishers, one confirm at a time; 16 default workers", FLEET, {
    goal: { sdk: 2, amqp: 1.5 },
  }),
  scenario(
    "large-fleet",
    "32 such publishers, 16 workers with concurrency 10, 4 queues",
    { ...FLEET, publishers: 32, concurrency: 10, queues: 4 },
    { goal: { sdk: 2, amqp: 1.5 } },
  ),
  scenario("default-worker", "One default worker behind a backlog", BACKLOG, { goal: { sdk: 20, amqp: 2 } }),
  scenario(
    "default-worker-fsync-2ms",
    "One default worker behind a backlog, 2 ms fsync",
    { ...BACKLOG, fsyncMs: 2 },
    { goal: { sdk: 3, amqp: 1 } },
  ),
  scenario(
    "fleet-fsync-2ms",
    "Fleet, 2 ms fsync",
    { ...FLEET, fsyncMs: 2 },
    { goal: { sdk: 1.5, amqp: 1.5, peers: PEERS_THAT_SYNC } },
  ),
  bodySize(8000),
  bodySize(30_000),
  scenario("headline", "Bulk: one publisher, 1,000 in flight; one worker, prefetch 1,000", BULK, {
    subjects: [...AND_BULLMQ, "jetstream"],
    goal: { sdk: 10, amqp: 3, peers: ["classic", "quorum", "bullmq"] },
  }),
].map((each) => ({ ...each, length: 1 }));
