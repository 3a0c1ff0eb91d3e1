/** Ten years, RabbitMQ's own ceiling for a TTL. */
export const MAX_TIMER_MS = 315_360_000_000;

export type QueueType = "classic" | "quorum";
export type OptionValue = number | string | boolean;

type Accepts =
  | { readonly kind: "integer"; readonly min: number; readonly max: number }
  | { readonly kind: "text"; readonly oneOf?: readonly string[] }
  | { readonly kind: "boolean" };

/** A queue option. As an argument its name is `x-` and its key; in a policy, the key alone. */
export interface QueueOption {
  readonly accepts: Accepts;
  /** Who decides when both set it: the stricter number, or the argument. Without this it is no policy key. */
  readonly policy?: "lower" | "argument";
  /** The other queue type refuses the argument, and a policy with the key passes over that type. */
  readonly onlyFor?: QueueType;
  /** The argument means nothing without this other one. */
  readonly needs?: string;
  /** A redeclare may change it, to no effect. */
  readonly uncompared?: true;
  /** Why the option is accepted though it changes nothing: it tunes RabbitMQ's storage, which no client can observe. */
  readonly inert?: string;
}

const integer = (min: number, max = Number.MAX_SAFE_INTEGER): Accepts => ({ kind: "integer", min, max });
const oneOf = (...values: string[]): Accepts => ({ kind: "text", oneOf: values });
const TEXT: Accepts = { kind: "text" };

const PLACED_BY_REDIS = "Redis places and replicates every queue";
const KEPT_IN_MEMORY = "Redis keeps every queue in memory and on disk";

const OPTIONS = {
  expires: { accepts: integer(1, MAX_TIMER_MS), policy: "lower" },
  "message-ttl": { accepts: integer(0, MAX_TIMER_MS), policy: "lower" },
  "dead-letter-exchange": { accepts: TEXT, policy: "argument" },
  "dead-letter-routing-key": { accepts: TEXT, policy: "argument", needs: "dead-letter-exchange" },
  "max-length": { accepts: integer(0), policy: "lower" },
  "max-length-bytes": { accepts: integer(0), policy: "lower" },
  "max-priority": { accepts: integer(0, 255), onlyFor: "classic" },
  overflow: { accepts: oneOf("drop-head", "reject-publish", "reject-publish-dlx"), policy: "argument" },
  "single-active-consumer": { accepts: { kind: "boolean" } },
  "delivery-limit": { accepts: integer(Number.MIN_SAFE_INTEGER), policy: "lower", onlyFor: "quorum" },
  "consumer-timeout": { accepts: integer(1), policy: "lower", uncompared: true },

  "retry-max-attempts": { accepts: integer(1), policy: "lower" },
  "retry-initial-delay": { accepts: integer(0, MAX_TIMER_MS), policy: "argument", needs: "retry-max-attempts" },
  "retry-max-delay": { accepts: integer(0, MAX_TIMER_MS), policy: "argument", needs: "retry-max-attempts" },
  "ordered-by": { accepts: TEXT, policy: "argument" },
  "dedup-window": { accepts: integer(1, MAX_TIMER_MS), policy: "argument" },
  "rate-limit": { accepts: integer(1), policy: "lower" },
  "rate-interval": { accepts: integer(1, MAX_TIMER_MS), policy: "argument", needs: "rate-limit" },
  "max-concurrency": { accepts: integer(1), policy: "lower" },
  "dead-letter-strategy": { accepts: oneOf("at-most-once", "at-least-once"), policy: "argument", onlyFor: "quorum" },

  "queue-mode": { accepts: oneOf("default", "lazy"), policy: "argument", onlyFor: "classic", inert: KEPT_IN_MEMORY },
  "queue-version": { accepts: integer(1, 2), policy: "argument", inert: KEPT_IN_MEMORY },
  "max-in-memory-length": { accepts: integer(0), policy: "lower", onlyFor: "quorum", inert: KEPT_IN_MEMORY },
  "max-in-memory-bytes": { accepts: integer(0), policy: "lower", onlyFor: "quorum", inert: KEPT_IN_MEMORY },
  "queue-leader-locator": {
    accepts: oneOf("client-local", "balanced", "random", "least-leaders"),
    policy: "argument",
    inert: PLACED_BY_REDIS,
  },
  "queue-master-locator": { accepts: TEXT, policy: "argument", onlyFor: "classic", inert: PLACED_BY_REDIS },
  "quorum-initial-group-size": { accepts: integer(1), onlyFor: "quorum", inert: PLACED_BY_REDIS },
  "target-group-size": { accepts: integer(1), policy: "argument", onlyFor: "quorum", inert: PLACED_BY_REDIS },
} as const satisfies Record<string, QueueOption>;

export type OptionKey = keyof typeof OPTIONS;

/** The one table behind argument checks, equivalence, policy checks, settings and the SDK's options, in the order of checking. */
export const QUEUE_OPTIONS: ReadonlyMap<string, QueueOption> = new Map(Object.entries(OPTIONS));

/** Options of RabbitMQ's stream queues. */
export const STREAM_OPTIONS: readonly string[] = [
  "max-age",
  "stream-max-segment-size-bytes",
  "stream-filter-size-bytes",
  "initial-cluster-size",
];

/** Says what is wrong with a value, if anything. `typeName` is its type in the words of wherever it came from. */
export function faultOf({ accepts }: QueueOption, value: unknown, typeName: string): string | undefined {
  switch (accepts.kind) {
    case "boolean":
      return typeof value === "boolean" ? undefined : `expected boolean, got ${typeName}`;
    case "text":
      if (typeof value !== "string") return `expected string, got ${typeName}`;
      if (Buffer.byteLength(value) > 255) return "value is longer than 255 bytes";
      return !accepts.oneOf || accepts.oneOf.includes(value)
        ? undefined
        : `unsupported value '${value}', expected one of ${accepts.oneOf.join(", ")}`;
    case "integer":
      if (typeof value !== "number" || !Number.isInteger(value)) return `expected integer, got ${typeName}`;
      if (value < accepts.min)
        return `value ${value} is ${value < 0 ? "negative" : "zero"}, the least is ${accepts.min}`;
      return value > accepts.max ? `value ${value} exceeds the maximum of ${accepts.max}` : undefined;
  }
}
