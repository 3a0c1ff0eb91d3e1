import { type ErrorCode, WarrenError } from "@warrenmq/base";
import { METHODS, type Method, type MethodName } from "./methods.js";
import { MAX_SHORT_STRING_BYTES } from "./writer.js";

const REPLY_CODES = {
  CONNECTION_FORCED: 320,
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 405,
  PRECONDITION_FAILED: 406,
  FRAME_ERROR: 501,
  SYNTAX_ERROR: 502,
  COMMAND_INVALID: 503,
  CHANNEL_ERROR: 504,
  UNEXPECTED_FRAME: 505,
  RESOURCE_ERROR: 506,
  NOT_ALLOWED: 530,
  NOT_IMPLEMENTED: 540,
  INTERNAL_ERROR: 541,
} as const;

type Reply = keyof typeof REPLY_CODES;

const REPLY_FOR_CORE_ERROR: Partial<Record<ErrorCode, Reply>> = {
  not_found: "NOT_FOUND",
  access_refused: "ACCESS_REFUSED",
  resource_locked: "RESOURCE_LOCKED",
  precondition_failed: "PRECONDITION_FAILED",
  invalid_argument: "PRECONDITION_FAILED",
  already_exists: "PRECONDITION_FAILED",
  malformed: "FRAME_ERROR",
  not_implemented: "NOT_IMPLEMENTED",
  blocked: "RESOURCE_ERROR",
  closed: "CONNECTION_FORCED",
};

/** A reason to close a channel or a connection. */
export class AmqpError extends Error {
  override readonly name: string = "AmqpError";

  constructor(
    readonly reply: Reply,
    detail: string,
    options?: ErrorOptions,
  ) {
    super(`${reply} - ${detail}`, options);
  }

  /** The one place where the core's errors become reply codes. */
  static from(cause: unknown): AmqpError {
    if (cause instanceof AmqpError) return cause;
    if (!(cause instanceof WarrenError)) return new AmqpError("INTERNAL_ERROR", "see the broker's log", { cause });
    return new AmqpError(REPLY_FOR_CORE_ERROR[cause.code] ?? "INTERNAL_ERROR", cause.message, { cause });
  }

  /** The 400s close only their channel. */
  get closesConnection(): boolean {
    return Math.floor(REPLY_CODES[this.reply] / 100) !== 4;
  }

  /** The arguments of the close method that reports this error, caused by `method` if any. */
  closeArguments(method?: MethodName): Omit<Method<"channel.close">, "name"> {
    const [classId, methodId] = method ? METHODS[method] : [0, 0];
    return { replyCode: REPLY_CODES[this.reply], replyText: fitShortString(this.message), classId, methodId };
  }
}

/** Cuts a text that is too long for a short string, between characters. */
export function fitShortString(text: string): string {
  if (Buffer.byteLength(text) <= MAX_SHORT_STRING_BYTES) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_SHORT_STRING_BYTES - "...".length));
  return `${text.slice(0, read)}...`;
}
