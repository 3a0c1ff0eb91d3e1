import { giveBackMemory, type WarrenError } from "@warrenmq/base";
import { EncodedMessage } from "../message/encoded-message.js";
import type { Message } from "../message/envelope.js";

/**
 * - "stored": every queue that it was routed to has it on disk, or had it already.
 * - "unroutable": it was routed to no queue.
 * - "rejected": a full queue refused it; others may have kept it.
 */
export type PublishOutcome = "stored" | "unroutable" | "rejected" | WarrenError;

/** What a message needs to know of the publisher that it came from. */
export interface Origin {
  readonly timeoutMs: number;
  readonly waitsForRoom: boolean;
  readonly once: string | undefined;
  readonly isAborted: boolean;
  onFinished(publication: Publication, outcome: PublishOutcome): void;
}

const SEVERITY = { unroutable: 0, stored: 1, rejected: 2 };

function severityOf(outcome: PublishOutcome): number {
  return typeof outcome === "string" ? SEVERITY[outcome] : 3;
}

/** A message on its way to its queues. */
export class Publication extends EncodedMessage {
  /** On the `performance.now` clock. */
  deadline = 0;
  /** Routing is the first step to wait for, then each queue. */
  private waitingFor = 1;
  private outcome: PublishOutcome = "unroutable";

  constructor(
    message: Message,
    readonly origin: Origin,
    private readonly done: (outcome: PublishOutcome) => void,
    /** Bypasses routing, for a message that another broker has routed and delayed. Its x-death history is trusted. */
    readonly queue: string | undefined,
  ) {
    super(message, queue === undefined ? undefined : { hasDied: true, bcc: undefined });
  }

  expectOneMore(): void {
    this.waitingFor++;
  }

  /** Records one step's outcome. The caller hears the gravest of them after the last. */
  report(outcome: PublishOutcome): void {
    if (outcome !== this.outcome && severityOf(outcome) > severityOf(this.outcome)) this.outcome = outcome;
    if (--this.waitingFor > 0) return;
    // After a failure a socket may still be writing the body, and an unroutable one may go back to its publisher.
    if (this.externalBody && this.outcome === "stored") giveBackMemory(this.externalBody);
    this.origin.onFinished(this, this.outcome);
    this.done(this.outcome);
  }
}
