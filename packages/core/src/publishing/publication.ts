import { giveBackMemory, WarrenError } from "@warrenmq/base";
import { EncodedMessage } from "../message/encoded-message.js";
import type { Message } from "../message/envelope.js";

/**
 * - "stored": every queue that it was routed to has it on disk, or had it already.
 * - "unroutable": it was routed to no queue.
 * - "rejected": a full queue refused it; others may have kept it.
 */
export type PublishOutcome = "stored" | "unroutable" | "rejected" | WarrenError;

export interface PublicationOptions {
  /** Bypasses routing, for a message that another broker has routed and delayed. Its x-death history is trusted. */
  readonly queue?: string;
  /** A queue stores one message with this token, whichever processes send such within ten minutes. */
  readonly once?: string;
}

/** What a message needs to know of the publisher that it came from. */
export interface Origin {
  readonly timeoutMs: number;
  readonly waitsForRoom: boolean;
  readonly isAborted: boolean;
  onFinished(publication: Publication, outcome: PublishOutcome): void;
}

const WIDE = 64;
const SEVERITY = { unroutable: 0, stored: 1, rejected: 2 };

function severityOf(outcome: PublishOutcome): number {
  return typeof outcome === "string" ? SEVERITY[outcome] : 3 + Number(outcome.code === "outcome_unknown");
}

/** Other codes promise that nothing was stored. */
function partlyStored(copies: number, cause: WarrenError): WarrenError {
  const message = `Only ${copies} of the message's queues are known to have stored it. ${cause.message}`;
  return new WarrenError("outcome_unknown", message, { cause });
}

/** A message on its way to its queues. */
export class Publication extends EncodedMessage {
  /** On the `performance.now` clock. */
  deadline = 0;
  readonly queue: string | undefined;
  readonly once: string | undefined;
  /** Routing is the first step to wait for, then each queue. */
  private waitingFor = 1;
  private outcome: PublishOutcome = "unroutable";
  private copies = 0;

  constructor(
    message: Message,
    readonly origin: Origin,
    private readonly done: (outcome: PublishOutcome) => void,
    options: PublicationOptions | undefined,
  ) {
    super(message, options?.queue === undefined ? undefined : { hasDied: true, bcc: undefined });
    this.queue = options?.queue;
    this.once = options?.once;
  }

  /** Whether so many queues have yet to store it that other messages should not wait for that. */
  get isWide(): boolean {
    return this.waitingFor > WIDE;
  }

  expectOneMore(): void {
    this.waitingFor++;
  }

  /** Records one step's outcome. The caller hears the gravest of them after the last. */
  report(outcome: PublishOutcome): void {
    if (outcome !== this.outcome && severityOf(outcome) > severityOf(this.outcome)) this.outcome = outcome;
    if (outcome === "stored") this.copies++;
    if (--this.waitingFor > 0) return;
    if (this.copies > 0 && typeof this.outcome !== "string") this.outcome = partlyStored(this.copies, this.outcome);
    // After a failure a socket may still be writing the body, and an unroutable one may go back to its publisher.
    if (this.externalBody && this.outcome === "stored") giveBackMemory(this.externalBody);
    this.origin.onFinished(this, this.outcome);
    this.done(this.outcome);
  }
}
