import type { MessageOptions, QueuePlan, Topology, Verdict } from "./clients/client.js";

export interface Workload {
  /** What one operation is: a message sent and acked, a request answered, a queue's life, or a connection's. */
  readonly kind: "flow" | "request" | "churn" | "connect";
  readonly bodyBytes: number;
  /** Operations under way at once, over all connections. */
  readonly inFlight: number;
  readonly prefetch: number;
  /** Each has one consumer. */
  readonly queues: number;
  /** Whether each message goes to every queue, rather than to one. */
  readonly fanout: boolean;
  /** For publishers, and as many again for consumers. */
  readonly connections: number;
  /** Topic bindings in all, as many for each queue. Routing keys go through them in turn. */
  readonly bindings: number;
  /** Whether other bindings of the exchange come and go meanwhile. */
  readonly rebinding?: boolean;
  /** Publish at this pace, whatever is still unconfirmed, and time each delivery. */
  readonly perSecond?: number;
  readonly feature?: keyof typeof FEATURES;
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
} satisfies Record<string, Feature>;

export const featureOf = ({ feature }: Workload): Feature => (feature ? FEATURES[feature] : {});

export const PLAIN: Workload = {
  kind: "flow",
  bodyBytes: 100,
  inFlight: 1000,
  prefetch: 1000,
  queues: 1,
  fanout: false,
  connections: 1,
  bindings: 1,
};

export const MANY_QUEUES: Workload = { ...PLAIN, queues: 100, bindings: 100, connections: 20, prefetch: 10 };
export const SPREAD: Workload = { ...MANY_QUEUES, connections: 1, inFlight: 5000, prefetch: 100 };

export const routingKeysOf = ({ bindings }: Workload): string[] =>
  Array.from({ length: bindings }, (_, index) => `key${index}.created`);

/** The exchange called `name`, and its queues. */
export function topologyOf(workload: Workload, name: string): Topology {
  const feature = featureOf(workload);
  const patternsOf = (queue: number): string[] =>
    Array.from({ length: workload.bindings / workload.queues }, (_, at) => `key${at * workload.queues + queue}.*`);
  const queues = Array.from({ length: workload.queues }, (_, index): QueuePlan => {
    const queue = `${name}-${index}`;
    const bindings = workload.fanout ? [""] : patternsOf(index);
    return { name: queue, arguments: feature.queueArguments?.(queue) ?? {}, bindings };
  });
  const deadLetterQueues = feature.refusal === "reject" ? queues.map((queue) => deadLetterQueueOf(queue.name)) : [];
  return {
    exchange: name,
    type: workload.fanout ? "fanout" : "topic",
    queues: [...queues, ...deadLetterQueues.map((queue) => ({ name: queue, arguments: {}, bindings: [] }))],
  };
}
