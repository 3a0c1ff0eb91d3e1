/** A queue that a flow's messages must each be delivered from. */
export interface Stop {
  readonly queue: string;
  readonly arguments?: Record<string, unknown>;
  /** What consumers do: acknowledge (the default), fail some deliveries first, reject all, or reject some for replay. */
  readonly handling?: "flaky" | "reject" | "replayed";
  /** First deliveries must come in the order of publishing. */
  readonly isFifo?: boolean;
  /** Nobody consumes it until the faults are over, so it shows exactly what was enqueued, and in what order. */
  readonly isArchive?: boolean;
  /** An operator's commands take messages from it. */
  readonly isOperated?: boolean;
}

/** One kind of traffic, and where it must arrive. */
export interface Flow {
  readonly name: string;
  /** Messages in each thousand that a publisher sends. */
  readonly share: number;
  /** Default: the default exchange, and the first queue's name. */
  readonly route?: { readonly exchange: string; readonly routingKey: string };
  /** Queues that messages pass through, unseen by consumers. Without a route, they are published to the first. */
  readonly via?: readonly Stop[];
  readonly stops: readonly Stop[];
  /** No delivery may come sooner than this after the publish. */
  readonly notBeforeMs?: number;
  readonly headers?: (publisher: number, sequence: number) => Record<string, string | number>;
  /** Sequence numbers that are equal modulo this share an ordering key. */
  readonly orderingKeys?: number;
  readonly priorities?: number;
  /** Its share of each thousand is sent in one go, so that its queue's limit has something to hold back. */
  readonly isBursty?: boolean;
  /** Each message is published again once confirmed, with the same message id. */
  readonly isSentTwice?: boolean;
  /** It passes through BullMQ, so its bodies are JSON, and a fault may copy a message. */
  readonly isBridged?: boolean;
}

export const TOPIC_EXCHANGE = "ledger.topic";
export const BRIDGE_QUEUES = { out: "bridged", back: "bridged.back" };
export const REBOUND_QUEUE = "rebound";
/** Every consumer must be seen to resume on each of these. */
export const WORK_QUEUES = ["work.a", "work.b", "work.c", "work.d"];

/** The queues that the operator's commands name. */
export const OPERATED = {
  moveFrom: "moved.source",
  moveThrough: "moved.narrow",
  moveTo: "moved",
  replayFrom: "replayed.dead",
  purged: "purged",
  cancelled: "cancelled",
};

export const DELAY_MS = 300;
const ORDERING_KEYS = 16;
const RETRY = { "x-retry-max-attempts": 1000, "x-retry-initial-delay": 5, "x-retry-max-delay": 50 };

function deadLetterTo(queue: string): Record<string, unknown> {
  return { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue };
}

export const FLOWS: readonly Flow[] = [
  ...WORK_QUEUES.map((queue, index) => ({ name: queue, share: 196, stops: [{ queue, isFifo: index % 2 === 0 }] })),
  {
    name: "topic",
    share: 80,
    route: { exchange: TOPIC_EXCHANGE, routingKey: "event.made" },
    stops: [
      { queue: "topic.live", isFifo: true },
      { queue: "topic.archive", isFifo: true, isArchive: true },
    ],
  },
  { name: "priority", share: 20, priorities: 3, stops: [{ queue: "priority", arguments: { "x-max-priority": 3 } }] },
  {
    name: "rejected",
    share: 10,
    stops: [
      { queue: "rejected", handling: "reject", arguments: deadLetterTo("rejected.dead") },
      { queue: "rejected.dead" },
    ],
  },
  {
    name: "expired",
    share: 10,
    notBeforeMs: DELAY_MS,
    via: [{ queue: "expired", arguments: { "x-message-ttl": DELAY_MS, ...deadLetterTo("expired.archive") } }],
    stops: [{ queue: "expired.archive", isArchive: true }],
  },
  { name: "retried", share: 10, stops: [{ queue: "retried", handling: "flaky", arguments: RETRY }] },
  {
    name: "delayed",
    share: 20,
    notBeforeMs: DELAY_MS,
    headers: () => ({ "x-delay": DELAY_MS }),
    stops: [{ queue: "delayed" }],
  },
  {
    name: "keyed",
    share: 20,
    orderingKeys: ORDERING_KEYS,
    headers: (publisher, sequence) => ({ key: `${publisher}/${sequence % ORDERING_KEYS}` }),
    stops: [{ queue: "keyed", handling: "flaky", arguments: { "x-ordered-by": "key", ...RETRY } }],
  },
  {
    name: "deduplicated",
    share: 10,
    isSentTwice: true,
    stops: [{ queue: "deduplicated", isFifo: true, arguments: { "x-dedup-window": 90_000 } }],
  },
  { name: "capped", share: 8, isBursty: true, stops: [{ queue: "capped", arguments: { "x-max-concurrency": 6 } }] },
  {
    name: "moved",
    share: 8,
    isBursty: true,
    // A move that overfilled the second queue would push its oldest messages out.
    via: [
      { queue: OPERATED.moveFrom, isOperated: true },
      { queue: OPERATED.moveThrough, isOperated: true, arguments: { "x-max-length": 5 } },
    ],
    stops: [{ queue: OPERATED.moveTo }],
  },
  {
    name: "replayed",
    share: 10,
    route: { exchange: "", routingKey: "replayed" },
    via: [{ queue: OPERATED.replayFrom, isOperated: true }],
    stops: [{ queue: "replayed", handling: "replayed", arguments: deadLetterTo(OPERATED.replayFrom) }],
  },
  ...[OPERATED.purged, OPERATED.cancelled].map((queue) => ({
    name: queue,
    share: 4,
    notBeforeMs: DELAY_MS,
    headers: () => ({ "x-delay": DELAY_MS }),
    stops: [{ queue, isOperated: true }],
  })),
  {
    name: "bridged",
    share: 2,
    isBridged: true,
    via: [{ queue: BRIDGE_QUEUES.out }],
    stops: [{ queue: BRIDGE_QUEUES.back }],
  },
  // The binder sends these, at a pace that does not depend on the run's rate.
  { name: "throttled", share: 0, stops: [{ queue: "throttled", isFifo: true, arguments: { "x-rate-limit": 50 } }] },
  // And these: one after its bind has returned, and one after its unbind has.
  { name: "bound", share: 0, stops: [{ queue: REBOUND_QUEUE }] },
  { name: "unbound", share: 0, stops: [] },
];

export function queuesOf({ via = [], stops }: Flow): Stop[] {
  return [...via, ...stops];
}

export function flowNumber(name: string): number {
  return FLOWS.findIndex((flow) => flow.name === name);
}
