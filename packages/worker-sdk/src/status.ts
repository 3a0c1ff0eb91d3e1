import type { Logger } from "@warrenmq/base";
import type { Alarm } from "@warrenmq/redis";
import { reasonOf } from "./errors.js";

export type Status =
  /** A handler threw or timed out, or a body was invalid. `outcome` is what became of the message. */
  | {
      readonly type: "handler_failed";
      readonly queue: string;
      readonly messageId: string | undefined;
      readonly attempt: number;
      readonly error: unknown;
      readonly outcome: "retry" | "dead_letter" | "none";
    }
  /** The broker took the consumer's messages back. It keeps trying to consume again. */
  | { readonly type: "consumer_interrupted"; readonly queue: string; readonly reason: "timeout" | "deleted" }
  | { readonly type: "consumer_resumed"; readonly queue: string }
  /** An interrupted consumer or a lost queue is not back yet. Reported once for each cause. */
  | { readonly type: "recovery_delayed"; readonly queue: string; readonly error: unknown }
  /** An outbox relay cannot publish this row, or without one, use its table. Reported once for each cause. */
  | { readonly type: "outbox_delayed"; readonly row?: string; readonly error: unknown }
  /** The process was taken for dead: its messages went to others, and its exclusive queues were deleted. */
  | { readonly type: "session_lost" }
  /** An exclusive or auto-delete queue was declared and bound again, empty. */
  | { readonly type: "queue_restored"; readonly queue: string }
  /** The alarms now in force, such as a full Redis that holds publishes back. Empty once they clear. */
  | { readonly type: "alarms"; readonly alarms: readonly Alarm[] }
  /** The broker, or one node of it, has been out of reach for a second. Calls wait for it. */
  | { readonly type: "disconnected"; readonly reason: string }
  /** It is back. */
  | { readonly type: "connected" }
  /** An operator closed the connection, which now shuts down as on `close`. */
  | { readonly type: "closed_by_operator"; readonly reason: string }
  | { readonly type: "closed" };

export type StatusListener = (status: Status) => void;

const OUTCOMES = { retry: "will be retried", dead_letter: "is dead-lettered", none: "was settled already" };

function warningFor(status: Status): string | undefined {
  switch (status.type) {
    case "handler_failed":
      return `A message of queue '${status.queue}' failed on attempt ${status.attempt}, and ${OUTCOMES[status.outcome]}`;
    case "consumer_interrupted":
      return status.reason === "timeout"
        ? `A consumer of queue '${status.queue}' passed the consumer timeout, and its messages were taken back`
        : `Queue '${status.queue}' was deleted; its consumer resumes once the queue is back`;
    case "recovery_delayed":
      return `Queue '${status.queue}' cannot be used again yet`;
    case "outbox_delayed":
      return status.row ? `Row ${status.row} of the outbox cannot be published yet` : "The outbox cannot be read";
    case "closed_by_operator":
      return `An operator closed the connection: ${status.reason}`;
    default:
      return undefined;
  }
}

function print(facts: { err?: unknown }, message: string): void {
  const line = "err" in facts ? `${message}: ${reasonOf(facts.err)}` : message;
  // Errors often quote a message's content, which must not steer the terminal.
  console.error(`warren: ${line.replace(/\p{Cc}+/gu, " ")}`);
}

export const stderrLogger: Logger = { info() {}, warn: print, error: print };

/** Tells the application's listeners, and the log, what happens in the background. */
export class StatusReporter {
  readonly listeners = new Set<StatusListener>();

  /** As last reported. */
  alarms: readonly Alarm[] = [];

  constructor(readonly logger: Logger) {}

  report(status: Status): void {
    if (status.type === "alarms") this.alarms = status.alarms;
    const warning = warningFor(status);
    if (warning) {
      const { error, ...facts } = status as Status & { error?: unknown };
      this.logger.warn("error" in status ? { ...facts, err: error } : facts, warning);
    }
    for (const listener of this.listeners) {
      try {
        listener(status);
      } catch (error) {
        this.logger.error({ err: error }, "A status listener threw");
      }
    }
  }
}
