import { randomBytes } from "node:crypto";

// A body opens with two numbers. They are spelt in letters, so that it is the same size as BullMQ's JSON string.
const DIGITS = 12;
const LETTER_A = 97;
export const SEQUENCE_AT = 0;
export const SENT_AT = DIGITS;

export const newBody = (bytes: number): Buffer => Buffer.from(randomBytes(bytes).toString("base64url").slice(0, bytes));

export function writeNumber(body: Buffer, at: number, value: number): void {
  for (let digit = 0, rest = value; digit < DIGITS; digit++, rest = Math.floor(rest / 16)) {
    body[at + digit] = LETTER_A + (rest % 16);
  }
}

export function readNumber(body: Buffer, at: number): number {
  let value = 0;
  for (let digit = DIGITS - 1; digit >= 0; digit--) value = value * 16 + (body[at + digit] as number) - LETTER_A;
  return value;
}

/** On the system's monotonic clock, which all processes share. */
export function nowUs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e6 + Math.floor(nanoseconds / 1000);
}
