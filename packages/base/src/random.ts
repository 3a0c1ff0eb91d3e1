import { randomBytes } from "node:crypto";

/** URL-safe random text: four characters for every three bytes. */
export function randomToken(bytes: number = 9): string {
  return randomBytes(bytes).toString("base64url");
}
