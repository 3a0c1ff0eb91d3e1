import { warnUnlessClosed } from "@warrenmq/base";
import type { ReceivedMessage } from "../messages/received.js";
import type { HandlerPool } from "./handler-pool.js";

/** One crash is most likely a deploy or the machine, and no reason to slow down. */
const CRASHES_BEFORE_SUSPICION = 2;

/** A crash takes the whole process, so the suspects of all its consumers take turns. */
let lastTurn: Promise<void> = Promise.resolve();

/** Runs alone a message that may be what killed its last workers, so that one more crash can be blamed on it. */
export class SuspectIsolation {
  /** Its consumer takes no other delivery until this has run. */
  private waiting: ReceivedMessage | undefined;
  isRunning = false;

  constructor(
    private readonly pool: HandlerPool,
    private readonly onDone: () => void,
  ) {}

  get isBusy(): boolean {
    return this.isRunning || this.waiting !== undefined;
  }

  suspects(message: ReceivedMessage): boolean {
    const { abandoned, failedAttempts } = message.delivery;
    return abandoned && (failedAttempts >= CRASHES_BEFORE_SUSPICION || this.pool.isLastAttempt(message));
  }

  /** Gives up the suspect that has not started, if there is one. */
  take(): ReceivedMessage[] {
    const { waiting } = this;
    this.waiting = undefined;
    return waiting ? [waiting] : [];
  }

  async runAlone(message: ReceivedMessage): Promise<void> {
    const { pool } = this;
    const warn = warnUnlessClosed(pool.status.logger, "A suspect message could not be marked");
    this.waiting = message;
    await pool.idle();
    lastTurn = lastTurn.then(async () => {
      if (this.waiting !== message) return;
      this.isRunning = true;
      await pool.subscription.isolate(message.delivery).catch(warn);
      if (this.waiting === message) pool.startHeld(this.take());
      await pool.idle();
      // The verdict must be stored before anything else gets the chance to crash.
      await pool.subscription.isolate(undefined).catch(warn);
      this.isRunning = false;
      this.onDone();
    });
  }
}
