import type { Binding, Consuming, MessageOptions, QueuePlan, Topology, Verdict } from "./clients/client.js";

export interface Workload extends Consuming {
  /** What one operation is: a message sent and acked, a request answered, a queue's life, or a connection's. */
  readonly kind: "flow" | "request" | "churn" | "connect";
  readonly bodyBytes: number;
  /** Each has a connection of its own. */
  readonly publishers: number;
  /** Operations that each publisher has under way at once. */
  readonly inFlight: number;
  /** Dealt out over the queues, each of which gets at least one. */
  readonly workers: number;
  /** Default: one for each worker. */
  readonly workerConnections?: number;
  readonly queues: number;
  readonly exchangeType: Topology["type"];
  /** Topic bindings in all, as many for each queue. Routing keys go through them in turn. Default: one a queue. */
  readonly bindings?: number;
  /** Whether other bindings of the exchange come and go meanwhile. */
  readonly rebinding?: boolean;
  /** Whether the workers start only once everything is published. Then only they are timed. */
  readonly backlog?: boolean;
  /** Whether publishers commit what they have in flight, in place of awaiting confirms. */
  readonly transactions?: boolean;
  /** Added to each of the broker's fsyncs. */
  readonly fsyncMs?: number;
  /** Publish at this pace, whatever is still unconfirmed, and time each delivery. */
  readonly perSecond?: number;
  readonly feature?: keyof typeof FEATURES;
  /** On Warren, BullMQ's library takes the workers' place or the publishers'. */
  readonly bridge?: "to-bullmq" | "from-bullmq";
}

export interface Feature {
  /** For the queue called `name`. */
  queueArguments?(name: string): QueuePlan["arguments"];
  options?(sequence: number): MessageOptions;
  /** What the consumer says to one message in ten, the first time it sees it. */
  readonly refusal?: Verdict;
}

const deadLetterQueueOf = (name: string): string => `${name}-dead`;

const FEATURES = {
  priority: { queueArguments: () => ({ "x-max-priority": 9 }), options: (sequence) => ({ priority: sequence % 10 }) },
  ttl: { queueArguments: () => ({ "x-message-ttl": 60_000 }) },
  "dead-letter": {
    queueArguments: (name) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": deadLetterQueueOf(name) }),
    refusal: "reject",
  },
  retry: { queueArguments: () => ({ "x-retry-max-attempts": 3, "x-retry-initial-delay": 10 }), refusal: "retry" },
  keyed: {
    queueArguments: () => ({ "x-ordered-by": "customer" }),
    options: (sequence) => ({ headers: { customer: `c${sequence % 10_000}` } }),
  },
  dedup: {
    queueArguments: () => ({ "x-dedup-window": 60_000 }),
    options: (sequence) => ({ messageId: `m${sequence}` }),
  },
  delay: { options: () => ({ headers: { "x-delay": 10 } }) },
  // These two are never reached, so that what is timed is the keeping of the limit.
  "length-limit": { queueArguments: () => ({ "x-max-length": 10_000_000, "x-overflow": "reject-publish" }) },
  "rate-limit": { queueArguments: () => ({ "x-rate-limit": 1_000_000 }) },
  "concurrency-limit": { queueArguments: () => ({ "x-max-concurrency": 8 }) },
} satisfies Record<string, Feature>;

export const featureOf = ({ feature }: Workload): Feature => (feature ? FEATURES[feature] : {});

/** Many services that each await one publish, and many workers on default options. */
export const FLEET: Workload = {
  kind: "flow",
  bodyBytes: 100,
  publishers: 16,
  inFlight: 1,
  workers: 16,
  queues: 1,
  exchangeType: "topic",
};

/** One publisher and one worker, each with `count` messages under way. */
export const pipelined = (count: number): Workload => ({
  ...FLEET,
  publishers: 1,
  inFlight: count,
  workers: 1,
  concurrency: count,
  prefetch: count,
});

export const BULK = pipelined(1000);
export const BACKLOG: Workload = { ...FLEET, publishers: 1, inFlight: 1000, workers: 1, backlog: true };
export const MANY_QUEUES: Workload = {
  ...pipelined(10),
  queues: 100,
  publishers: 20,
  inFlight: 50,
  workerConnections: 20,
};
export const SPREAD: Workload = { ...pipelined(100), queues: 100, inFlight: 5000, workerConnections: 1 };

const HASHED_KEYS = 1000;

export function routingKeysOf({ exchangeType, queues, bindings = queues }: Workload): string[] {
  const length = exchangeType === "x-consistent-hash" ? HASHED_KEYS : bindings;
  return Array.from({ length }, (_, index) => `key${index}.created`);
}

export function messageOptionsOf(workload: Workload): Feature["options"] {
  if (workload.exchangeType !== "headers") return featureOf(workload).options;
  return (sequence) => ({ headers: { event: "created", region: `r${sequence % workload.queues}` } });
}

function bindingsOf({ exchangeType, queues, bindings = queues }: Workload, queue: number): Binding[] {
  switch (exchangeType) {
    case "topic":
      return Array.from({ length: bindings / queues }, (_, at) => ({ key: `key${at * queues + queue}.*` }));
    case "fanout":
      return [{ key: "" }];
    case "headers":
      return [{ key: "", arguments: { "x-match": "all", event: "created", region: `r${queue}` } }];
    case "x-consistent-hash":
      return [{ key: "1" }];
  }
}

/** The exchange called `name`, and its queues. */
export function topologyOf(workload: Workload, name: string): Topology {
  const feature = featureOf(workload);
  const queues = Array.from({ length: workload.queues }, (_, index): QueuePlan => {
    const queue = `${name}-${index}`;
    return { name: queue, arguments: feature.queueArguments?.(queue) ?? {}, bindings: bindingsOf(workload, index) };
  });
  const deadLetterQueues = feature.refusal === "reject" ? queues.map((queue) => deadLetterQueueOf(queue.name)) : [];
  return {
    exchange: name,
    type: workload.exchangeType,
    queues: [...queues, ...deadLetterQueues.map((queue) => ({ name: queue, arguments: {}, bindings: [] }))],
  };
}
