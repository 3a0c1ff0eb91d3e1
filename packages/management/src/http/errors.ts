import { type ErrorCode, hasCode, WarrenError } from "@warrenmq/base";

/** A refusal in RabbitMQ's form: a status, and a body of `error` and `reason`. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly error: string,
    reason: string,
    /** What is missing, where clients need the reason to be a fixed one. */
    readonly detail?: string,
  ) {
    super(reason);
  }
}

export const badRequest = (reason: string): HttpError => new HttpError(400, "bad_request", reason);
export const notFound = (detail?: string): HttpError => new HttpError(404, "Object Not Found", "Not Found", detail);
// RabbitMQ's two spellings tell a failed login from a missing right, and clients go by them.
export const notLoggedIn = (reason: string): HttpError => new HttpError(401, "not_authorized", reason);
export const notAllowed = (reason: string): HttpError => new HttpError(401, "not_authorised", reason);

const unavailable = (reason: string): HttpError => new HttpError(503, "service_unavailable", reason);

const BY_CODE: Record<ErrorCode, (reason: string) => HttpError> = {
  not_found: notFound,
  access_refused: notAllowed,
  already_exists: badRequest,
  resource_locked: badRequest,
  precondition_failed: badRequest,
  invalid_argument: badRequest,
  malformed: badRequest,
  not_implemented: badRequest,
  rejected: badRequest,
  unroutable: badRequest,
  blocked: unavailable,
  unavailable,
  outcome_unknown: unavailable,
  unsafe_redis: unavailable,
  newer_format: unavailable,
  timeout: unavailable,
  remote_error: unavailable,
  closed: unavailable,
};

/** Undefined for a fault of the server's own, whose details belong in the log. */
export function refusalFor(error: unknown, method: string): HttpError | undefined {
  if (error instanceof HttpError) return error;
  // RabbitMQ tells what a change needs, and is missing, from the missing object of a read or a delete.
  if (hasCode(error, "not_found") && (method === "PUT" || method === "POST")) {
    return new HttpError(404, "not_found", (error as Error).message);
  }
  if (error instanceof WarrenError) return BY_CODE[error.code](error.message);
  const { statusCode = 500, message } = error as Error & { statusCode?: number };
  return statusCode < 500 ? new HttpError(statusCode, "bad_request", message) : undefined;
}

/** For the routes where RabbitMQ's answer to one kind of error is not the usual one. */
export function answerWith(code: ErrorCode, refusal: (reason: string) => HttpError): (error: unknown) => never {
  return (error) => {
    throw hasCode(error, code) ? refusal((error as Error).message) : error;
  };
}

export function found<Value>(value: Value | undefined): Value {
  if (value === undefined) throw notFound();
  return value;
}
