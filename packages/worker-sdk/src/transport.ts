// All that the SDK's API needs of a broker. src/redis implements it.
import type { ExchangeType, QueueStatistics, RetryPolicy, Verdict, WarrenError } from "@warrenmq/base";
import type { FieldTable, Message as RawMessage } from "@warrenmq/wire";
import type { Schedule, ScheduleOptions } from "./schedules.js";
import type { Status } from "./status.js";

export type { RawMessage };

/** It rides out reconnects and failovers by itself, and fails with `WarrenError`s. */
export interface Transport {
  /** The connection's name in listings. */
  readonly id: string;
  /**
   * Stores messages once each, in the order of the calls. Throws if the message is unacceptable, and otherwise calls
   * `done` once, later. `isBodyShared`: the application may change the body's bytes as soon as this returns.
   * A queue stores one message with the token `once`, whoever sends it within ten minutes.
   */
  publish(message: RawMessage, isBodyShared: boolean, done: (outcome: Confirmation) => void, once?: string): void;
  /** Resolves when no message is waiting for its outcome. */
  idle(): Promise<void>;
  subscribe(request: SubscribeRequest): Promise<TransportSubscription>;

  declareExchange(exchange: Declared & { readonly type: ExchangeType; readonly internal?: boolean }): Promise<void>;
  /** Says whether it made the queue. */
  declareQueue(queue: Declared & { readonly exclusive?: boolean }): Promise<boolean>;
  exists(kind: "queue" | "exchange", name: string): Promise<boolean>;
  bind(binding: DeclaredBinding): Promise<void>;
  unbind(binding: DeclaredBinding): Promise<void>;
  deleteExchange(name: string, options: { ifUnused?: boolean }): Promise<void>;
  deleteQueue(name: string, options: { ifUnused?: boolean; ifEmpty?: boolean }): Promise<number>;
  purge(queue: string): Promise<number>;
  inspect(queue: string): Promise<QueueStatistics>;
  cancelDelayed(queue: string, messageId: string): Promise<number>;
  setPaused(queue: string, isPaused: boolean): Promise<void>;
  readonly schedules: {
    set(name: string, options: ScheduleOptions, message: RawMessage): Promise<void>;
    /** Says whether there was one. */
    clear(name: string): Promise<boolean>;
    list(): Promise<Schedule[]>;
  };

  /** Resolves to a direct reply-to address. */
  listenForReplies(onReply: (reply: RawMessage) => void): Promise<string>;
  /** Takes the waiting messages that `select` picks out of the queue, and returns those that no consumer got first. */
  withdraw(queue: string, select: (message: RawMessage) => boolean): Promise<RawMessage[]>;

  /** Makes a round trip. */
  ping(): Promise<void>;
  /** Called once, first. Resolves when operators can see the connection. */
  start(owner: TransportOwner): Promise<void>;
  /** Deletes the exclusive queues, for which it waits up to `timeoutMs`, and returns whatever is still held. */
  close(timeoutMs: number): Promise<void>;
}

export type Confirmation = "stored" | "unroutable" | "rejected" | WarrenError;

interface Declared {
  readonly name: string;
  readonly durable?: boolean;
  readonly autoDelete?: boolean;
  readonly arguments?: FieldTable;
}

export interface DeclaredBinding {
  readonly source: string;
  readonly destinationType: "queue" | "exchange";
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

export interface TransportOwner {
  report(status: Status): void;
  /** For listings. */
  activity(): { isClosing: boolean; consumers: number; unsettled: number; unconfirmed: number };
}

export interface IncomingMessage extends RawMessage {
  readonly redelivered: boolean;
  readonly failedAttempts: number;
  /** Its last consumer died or hung while holding it. */
  readonly abandoned: boolean;
  /** Milliseconds since 1970, by the broker's clock. */
  readonly enqueuedAt: number;
}

export type Interruption = { readonly reason: "deleted" } | { readonly reason: "timeout"; readonly timeoutMs: number };

export interface SubscribeRequest {
  readonly queue: string;
  /** Without one, the subscription takes messages only by `get`. */
  readonly sink?: {
    /** Returning false holds back the next delivery until `resume`. */
    deliver(delivery: IncomingMessage): boolean;
    /** The broker has ended the subscription, and taken back what it held. */
    ended(interruption: Interruption): void;
  };
  readonly tag?: string;
  readonly isAutoAck?: boolean;
  readonly prefetch?: number;
  /** The transport may hold more than the prefetch, as long as the sink never has more. */
  readonly readsAhead?: boolean;
  readonly exclusive?: boolean;
  readonly priority?: number;
  /** These two replace the queue's. */
  readonly timeoutMs?: number;
  readonly retry?: RetryPolicy;
  /** The caller enforces the timeout, and calls `renew` four times in each for as long as it holds anything. */
  readonly timesJobs?: true;
}

/** Settling a delivery that it no longer holds changes nothing. */
export interface TransportSubscription {
  readonly unsettled: number;
  /** As last heard: a policy can change them. */
  readonly queueSettings: { readonly retry?: RetryPolicy; readonly consumerTimeoutMs: number };
  holds(delivery: IncomingMessage): boolean;
  ack(delivery: IncomingMessage): void;
  settle(delivery: IncomingMessage, verdict: Verdict): void;
  /** Starts deliveries to the sink, at first and after it has pushed back. */
  resume(): void;
  setPrefetch(prefetch: number): void;
  get(): Promise<{ delivery: IncomingMessage } | undefined>;
  /** Records that only this delivery is being handled, so that it is the one to blame if the process dies. */
  isolate(delivery: IncomingMessage | undefined): Promise<void>;
  /** Shows the broker that this process is not blocked, and brings `queueSettings` up to date. */
  renew(): Promise<void>;
  /** Resolves once the broker has every settlement made so far. */
  flush(): Promise<void>;
  /** Stops deliveries. What the sink has seen can still be settled. */
  cancel(): Promise<void>;
  /** Cancels, and returns to the queue what is not settled. */
  close(): Promise<void>;
}
