import { createHmac, timingSafeEqual } from "node:crypto";
import type { UserRow } from "@warrenmq/admin";

// A console login is `NAME.EXPIRY.SIGNATURE`. No server stores it, so every server accepts it. The signature covers
// the user's password hash, so changing the password or deleting the user ends every login.

const LIFETIME_MS = 8 * 60 * 60 * 1000;

function sign(secret: Buffer, user: UserRow, expiresAt: number): string {
  const signature = createHmac("sha256", secret).update(JSON.stringify([user.name, user.password_hash, expiresAt]));
  return [Buffer.from(user.name).toString("base64url"), expiresAt, signature.digest("base64url")].join(".");
}

export function issueToken(secret: Buffer, user: UserRow): string {
  return sign(secret, user, Date.now() + LIFETIME_MS);
}

/** Whom the token claims to be for. */
export function userNameIn(token: string): string {
  return Buffer.from(token.split(".")[0] ?? "", "base64url").toString();
}

export function isValidToken(secret: Buffer, user: UserRow, token: string): boolean {
  const expiresAt = Number(token.split(".")[1]);
  const [given, expected] = [Buffer.from(token), Buffer.from(sign(secret, user, expiresAt))];
  return expiresAt > Date.now() && given.length === expected.length && timingSafeEqual(given, expected);
}
