// How calls look on the wire, beyond AMQP's reply_to and correlation_id.
import { RemoteError, reasonOf } from "../errors.js";
import { JSON_TYPE } from "../messages/body.js";
import type { Content } from "../messages/content.js";
import type { PublishOptions } from "../messages/properties.js";

const NOTHING = Buffer.alloc(0);

/** JSON has no undefined, so that travels as an empty JSON body. */
export function carry(value: unknown, options: PublishOptions): [body: unknown, options: PublishOptions] {
  return value === undefined ? [NOTHING, { ...options, contentType: JSON_TYPE }] : [value, options];
}

function isCode(code: unknown): code is string | number {
  return typeof code === "string" || typeof code === "number";
}

export function carryError(error: unknown, options: PublishOptions): [body: unknown, options: PublishOptions] {
  const { name, code } = (error instanceof Error ? error : {}) as { name?: unknown; code?: unknown };
  const headers = {
    "x-error": reasonOf(error),
    "x-error-name": name === undefined ? undefined : reasonOf(name),
    "x-error-code": isCode(code) ? code : undefined,
  };
  return [NOTHING, { ...options, headers }];
}

export function errorIn(reply: Content, procedure: string): RemoteError | undefined {
  const { "x-error": message, "x-error-name": name, "x-error-code": code } = reply.headers;
  if (message === undefined) return undefined;
  const remoteName = typeof name === "string" ? name : undefined;
  return new RemoteError(procedure, reasonOf(message), remoteName, isCode(code) ? code : undefined);
}
