import { UnknownUserError } from "@warrenmq/admin";
import { type ErrorCode, hasCode, WarrenError } from "@warrenmq/base";

/** The sysexits.h codes, which rabbitmqctl uses too. */
export const EXIT = {
  usage: 64,
  data: 65,
  noUser: 67,
  unavailable: 69,
  software: 70,
  temporary: 75,
  refused: 77,
  config: 78,
} as const;

export type ExitCodes = Partial<Record<ErrorCode | "no_user", number>>;

const BY_ERROR: ExitCodes = {
  not_found: EXIT.data,
  malformed: EXIT.data,
  already_exists: EXIT.software,
  timeout: EXIT.temporary,
  blocked: EXIT.temporary,
  outcome_unknown: EXIT.temporary,
  access_refused: EXIT.refused,
  unsafe_redis: EXIT.config,
};

/** Ends a command with a message and an exit code of its own. */
export class Failure extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

/** Core's errors are worded for every client. This is the next step for someone at mqctl. */
export function adviceFor(error: unknown, commandName: string): string | undefined {
  if (error instanceof UnknownUserError) return "See: mqctl list_users";
  if (hasCode(error, "not_found")) return "Check the name, and the vhost (-p). The list_ commands show what exists.";
  if (hasCode(error, "invalid_argument")) return `See: mqctl help ${commandName}`;
  return undefined;
}

export function exitCodeOf(error: unknown, overrides: ExitCodes = {}): number {
  if (error instanceof Failure) return error.exitCode;
  if (error instanceof UnknownUserError) return overrides.no_user ?? EXIT.noUser;
  if (error instanceof WarrenError) return overrides[error.code] ?? BY_ERROR[error.code] ?? EXIT.unavailable;
  return EXIT.software;
}
