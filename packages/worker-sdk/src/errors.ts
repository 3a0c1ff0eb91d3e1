import { inspect } from "node:util";
import { WarrenError } from "@warrenmq/base";
import { check, checkOptions, DURATION } from "./options.js";

/** Thrown by a handler: never retry. The message is dead-lettered with this reason. */
export class DeadLetter extends Error {
  override readonly name: string = "DeadLetter";
}

export interface PostponeOptions {
  readonly delayMs: number;
}

export function checkPostponement(options: PostponeOptions): number {
  checkOptions("a postponement", options, { delayMs: DURATION });
  check("option 'delayMs' of a postponement", options.delayMs, DURATION);
  return options.delayMs;
}

/** Thrown by a handler: deliver the message again after the delay, without spending an attempt. */
export class Postpone extends Error {
  override readonly name = "Postpone";
  readonly delayMs: number;

  constructor(options: PostponeOptions) {
    super(`postponed for ${checkPostponement(options)} ms`);
    this.delayMs = options.delayMs;
  }
}

/** The procedure's handler threw. The message is the remote error's own. */
export class RemoteError extends WarrenError {
  override readonly name = "RemoteError";

  constructor(
    readonly procedure: string,
    message: string,
    /** The remote error's `name`. */
    readonly remoteName: string | undefined,
    /** The remote error's `code`, if that was a string or a number. */
    readonly remoteCode: string | number | undefined,
  ) {
    super("remote_error", message);
  }
}

const LONGEST_REASON = 1024;

/** Any thrown value as text that can travel: Redis's JSON parser refuses half a surrogate pair. */
export function reasonOf(error: unknown): string {
  const text = error instanceof Error ? String(error.message || error.name) : error;
  return Buffer.from((typeof text === "string" ? text : inspect(text)).slice(0, LONGEST_REASON)).toString();
}

export function closedError(): WarrenError {
  return new WarrenError("closed", "The connection is closed");
}
