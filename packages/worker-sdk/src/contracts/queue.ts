import { randomToken } from "@warrenmq/base";
import type { FieldTable } from "@warrenmq/wire";
import {
  check,
  checkOptions,
  either,
  FLAG,
  invalid,
  OBJECT,
  oneOf,
  queueOption,
  type Rule,
  type Rules,
  TEXT,
} from "../options.js";
import { joinArguments, type Table } from "./arguments.js";
import { type AnyExchange, type Arrival, BINDINGS, type Binding, EXCHANGE, exchangeName } from "./exchange.js";
import { type RetryOptions, retryPolicy } from "./retry.js";
import { type InputOf, type OutputOf, SCHEMA, type Schema } from "./schema.js";

export interface QueueOptions<Bound extends Binding = Binding, Own extends Schema | undefined = Schema | undefined> {
  /** Their exchanges are declared along with the queue, and their schemas type its messages. */
  readonly bindings?: readonly Bound[];
  /** The schema of every body in the queue, in place of those of the bindings. */
  readonly schema?: Own;
  /** One engine, with each RabbitMQ type's defaults. Default: the vhost's. */
  readonly type?: "classic" | "quorum";
  /** Default true. */
  readonly durable?: boolean;
  /** Only this connection may use it, and it goes when that does. Default: true for a queue without a name. */
  readonly exclusive?: boolean;
  /** Deleted when its last consumer goes. */
  readonly autoDelete?: boolean;
  readonly messageTtlMs?: number;
  /** Deleted after this long unused. */
  readonly expiresMs?: number;
  /** Counts ready messages. */
  readonly maxLength?: number;
  readonly maxLengthBytes?: number;
  /** Default "drop-head". */
  readonly overflow?: "drop-head" | "reject-publish" | "reject-publish-dlx";
  readonly maxPriority?: number;
  /** Sends dead letters straight to this queue, which is declared too. Not with `deadLetterExchange`. */
  readonly deadLetterQueue?: QueueRef;
  readonly deadLetterExchange?: AnyExchange | string;
  /** Default: the message's own. */
  readonly deadLetterRoutingKey?: string;
  /** Quorum queues only: returns allowed before a message is dead-lettered; -1 for no limit. */
  readonly deliveryLimit?: number;
  readonly singleActiveConsumer?: boolean;
  /** How long a consumer may hold a message. Default 30 minutes. */
  readonly consumerTimeoutMs?: number;
  /** Applies to all consumers, AMQP ones too, except those with a `retry` of their own. */
  readonly retry?: RetryOptions;
  /** A header's name. Messages with the same value in it are handled one at a time, in order. */
  readonly orderedBy?: string;
  /** A `messageId` that comes again within this time is confirmed and dropped. */
  readonly dedupWindowMs?: number;
  /** Deliveries per interval (default 1000 ms), across all consumers. */
  readonly rateLimit?: { readonly count: number; readonly intervalMs?: number };
  /** Unsettled deliveries at a time, across all consumers. */
  readonly maxConcurrency?: number;
  readonly arguments?: Table;
}

const QUEUE: Rule = either(TEXT, { expects: "the result of defineQueue", accepts: (value) => value instanceof Queue });

const RULES: Rules<QueueOptions> = {
  bindings: BINDINGS,
  schema: SCHEMA,
  type: oneOf("classic", "quorum"),
  durable: FLAG,
  exclusive: FLAG,
  autoDelete: FLAG,
  messageTtlMs: queueOption("message-ttl"),
  expiresMs: queueOption("expires"),
  maxLength: queueOption("max-length"),
  maxLengthBytes: queueOption("max-length-bytes"),
  overflow: queueOption("overflow"),
  maxPriority: queueOption("max-priority"),
  deadLetterQueue: QUEUE,
  deadLetterExchange: EXCHANGE,
  deadLetterRoutingKey: queueOption("dead-letter-routing-key"),
  deliveryLimit: queueOption("delivery-limit"),
  singleActiveConsumer: queueOption("single-active-consumer"),
  consumerTimeoutMs: queueOption("consumer-timeout"),
  retry: OBJECT,
  orderedBy: queueOption("ordered-by"),
  dedupWindowMs: queueOption("dedup-window"),
  rateLimit: OBJECT,
  maxConcurrency: queueOption("max-concurrency"),
  arguments: OBJECT,
};

function deadLetterRoute(subject: string, options: QueueOptions): [exchange?: string, routingKey?: string] {
  const { deadLetterQueue: queue, deadLetterExchange: exchange, deadLetterRoutingKey: routingKey } = options;
  if (queue === undefined) return [exchange && exchangeName(exchange), routingKey];
  if (queue === "") throw invalid(`option 'deadLetterQueue' of ${subject} is empty`);
  if ((exchange ?? routingKey) === undefined) return ["", queueName(queue)];
  throw invalid(`${subject} takes 'deadLetterQueue', or 'deadLetterExchange' and 'deadLetterRoutingKey', not both`);
}

function argumentsOf(subject: string, options: QueueOptions): FieldTable {
  const { rateLimit } = options;
  if (rateLimit) {
    checkOptions("'rateLimit'", rateLimit, {
      count: queueOption("rate-limit"),
      intervalMs: queueOption("rate-interval"),
    });
    check("option 'count' of 'rateLimit'", rateLimit.count, queueOption("rate-limit"));
  }
  const retry = options.retry && retryPolicy(options.retry);
  const [deadLetterExchange, deadLetterRoutingKey] = deadLetterRoute(subject, options);
  const named = {
    "x-queue-type": options.type,
    "x-message-ttl": options.messageTtlMs,
    "x-expires": options.expiresMs,
    "x-max-length": options.maxLength,
    "x-max-length-bytes": options.maxLengthBytes,
    "x-overflow": options.overflow,
    "x-max-priority": options.maxPriority,
    "x-dead-letter-exchange": deadLetterExchange,
    "x-dead-letter-routing-key": deadLetterRoutingKey,
    "x-delivery-limit": options.deliveryLimit,
    "x-single-active-consumer": options.singleActiveConsumer || undefined,
    "x-consumer-timeout": options.consumerTimeoutMs,
    // Only what was given, so that an AMQP client which gives the same declares an equivalent queue.
    "x-retry-max-attempts": retry?.maxAttempts,
    "x-retry-initial-delay": options.retry?.initialDelayMs,
    "x-retry-max-delay": options.retry?.maxDelayMs,
    "x-ordered-by": options.orderedBy,
    "x-dedup-window": options.dedupWindowMs,
    "x-rate-limit": rateLimit?.count,
    "x-rate-interval": rateLimit?.intervalMs,
    "x-max-concurrency": options.maxConcurrency,
  };
  return joinArguments(subject, named, options.arguments);
}

export class Queue<Arrives extends Arrival = Arrival, Sent = unknown> {
  /** For the compiler alone. */
  declare readonly contract?: (sent: Sent) => Arrives;
  readonly name: string;
  readonly isExclusive: boolean;
  readonly table: FieldTable;

  constructor(
    name: string,
    readonly options: QueueOptions,
  ) {
    check("a queue's name", name, TEXT);
    const subject = `queue '${name}'`;
    checkOptions(subject, options, RULES);
    // Named here, not by the broker, so that it keeps its name if it has to be declared again.
    this.name = name || `gen-${randomToken(16)}`;
    this.isExclusive = options.exclusive ?? name === "";
    this.table = argumentsOf(subject, options);
  }
}

export type AnyQueue = Queue<Arrival, never>;

/** A queue by its definition or its name. */
export type QueueRef<Arrives extends Arrival = Arrival, Sent = never> = Queue<Arrives, Sent> | string;

type ArrivalsBy<Bound extends Binding> = [Bound] extends [never] ? Arrival : NonNullable<Bound["arrives"]>;

/** A queue that is typed by its bindings takes nothing by `send`, which has no key to choose a schema by. */
export type QueueFor<Bound extends Binding, Own> = Own extends Schema
  ? Queue<Arrival<OutputOf<Own>>, InputOf<Own>>
  : Queue<ArrivalsBy<Bound>, unknown extends ArrivalsBy<Bound>["body"] ? unknown : never>;

export function queueName(queue: QueueRef): string {
  if (typeof queue === "string") return queue;
  check("the queue", queue, QUEUE);
  return queue.name;
}

/** Describes a queue; with the name "", one with a generated name. Nothing is created until `declare`. */
export function defineQueue<Bound extends Binding = never, Own extends Schema | undefined = undefined>(
  name: string,
  options: QueueOptions<Bound, Own> = {},
): NoInfer<QueueFor<Bound, Own>> {
  return new Queue(name, options) as QueueFor<Bound, Own>;
}
