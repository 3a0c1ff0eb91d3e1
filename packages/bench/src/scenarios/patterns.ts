// Other ways to publish, route and consume, each beside the peers that have it.
import { spell } from "../numbers.js";
import { BACKLOG, BULK, FLEET, pipelined, type Workload } from "../workload.js";
import { AND_RABBITMQ, type Scenario, scenario } from "./scenario.js";

const pattern = (name: string, title: string, workload: Workload, rest?: Partial<Scenario>): Scenario =>
  scenario(name, title, workload, { subjects: AND_RABBITMQ, ...rest });

const paced = (perSecond: number, rest?: Partial<Scenario>): Scenario =>
  pattern(`latency-${perSecond / 1000}k`, `Publish to delivery at ${spell(perSecond)}/s`, { ...BULK, perSecond }, rest);

const TEN_QUEUES: Workload = { ...BULK, queues: 10, workerConnections: 1 };
const EIGHT_AT_ONCE: Workload = { ...FLEET, publishers: 1, inFlight: 8 };
const onBullmq = { subjects: ["sdk", "bullmq"] } as const;

export const PATTERNS: readonly Scenario[] = [
  pattern(
    "request",
    "Request and reply, one at a time",
    { ...pipelined(1), kind: "request" },
    { goal: { sdk: 1.2, amqp: 1.2, peers: ["quorum"] } },
  ),
  // Longer, since the 99th percentile rests on a hundredth of the messages.
  paced(1000, { length: 1.5, goal: { sdk: 1, amqp: 1, peers: ["quorum"] } }),
  paced(20_000),
  pattern("fanout", "Fanout to 10 queues", { ...TEN_QUEUES, exchangeType: "fanout" }),
  pattern("headers", "Headers routing over 10 queues", { ...TEN_QUEUES, exchangeType: "headers" }),
  pattern("hash", "Consistent hashing over 10 queues", { ...TEN_QUEUES, exchangeType: "x-consistent-hash" }),
  pattern(
    "transactions",
    "16 publishers that commit 10 at a time; 16 workers, prefetch 10",
    { ...FLEET, transactions: true, inFlight: 10, prefetch: 10 },
    { subjects: ["amqp", "classic", "quorum"] },
  ),
  pattern("get", "One worker behind a backlog, with basic.get", { ...BACKLOG, receiving: "get" }),
  pattern("batches", "One worker behind a backlog, in batches of 100", { ...BACKLOG, receiving: "batches" }),
  pattern("length-limit", "Fleet under a length limit", { ...FLEET, feature: "length-limit" }),
  pattern("churn", "Declare, bind and delete a queue, 8 at a time", { ...EIGHT_AT_ONCE, kind: "churn" }),
  pattern(
    "connect",
    "Open and close a connection, 8 at a time",
    { ...EIGHT_AT_ONCE, kind: "connect" },
    { subjects: ["sdk", "amqp", "classic"] },
  ),
  pattern("bridge-to-bullmq", "Bulk, over a bridge to BullMQ", { ...BULK, bridge: "to-bullmq" }, onBullmq),
  pattern("bridge-from-bullmq", "Bulk, over a bridge from BullMQ", { ...BULK, bridge: "from-bullmq" }, onBullmq),
];
