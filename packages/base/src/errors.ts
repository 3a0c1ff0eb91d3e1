/** Stable names for what went wrong. Each front end maps them to its own reply code, status or exit code. */
export type ErrorCode =
  /** The queue, exchange, vhost, user or other object does not exist. */
  | "not_found"
  /** The object exists already. */
  | "already_exists"
  /** The name is reserved, the queue is in exclusive use, or the user lacks the permission. */
  | "access_refused"
  /** The queue is exclusive to another connection. */
  | "resource_locked"
  /** The request conflicts with what exists, or a value in it is unacceptable. */
  | "precondition_failed"
  /** An option, URL or file is wrong. */
  | "invalid_argument"
  /** Bytes that should be a field table or message properties are not. */
  | "malformed"
  /** RabbitMQ has this feature and Warren does not. */
  | "not_implemented"
  /** A full queue refused the message. */
  | "rejected"
  /** No queue took a message that had to reach one. */
  | "unroutable"
  /** Redis is above its memory watermark, or too much is waiting to be sent. Nothing was stored. */
  | "blocked"
  /** Redis could not be reached or refused the login. Nothing was changed. */
  | "unavailable"
  /** Redis did not answer before the deadline. The change may or may not have been made. */
  | "outcome_unknown"
  /** Redis is set up so that it could lose confirmed messages. */
  | "unsafe_redis"
  /** Redis holds data written by a newer Warren. */
  | "newer_format"
  /** No reply came in time. */
  | "timeout"
  /** The handler of a remote call threw. */
  | "remote_error"
  /** The connection was closed. */
  | "closed";

export class WarrenError extends Error {
  override readonly name: string = "WarrenError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is WarrenError {
  return error instanceof WarrenError && error.code === code;
}

/** Names a queue or exchange as RabbitMQ's error texts do. */
export function describeResource(kind: "queue" | "exchange", name: string, vhost: string): string {
  return `${kind} '${name}' in vhost '${vhost}'`;
}

/** For results that must be a WarrenError. What is not one already went wrong at some unknown point. */
export function asWarrenError(error: unknown): WarrenError {
  return error instanceof WarrenError ? error : new WarrenError("outcome_unknown", String(error), { cause: error });
}
