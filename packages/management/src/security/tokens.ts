import { createHmac, timingSafeEqual } from "node:crypto";
import type { UserRow } from "@warrenmq/admin";
import type { Catalog } from "@warrenmq/core";

// A console login is `NAME.EXPIRY.SIGNATURE`. No server stores it, so every server accepts it. The signature covers
// the user's password hash, so changing the password or deleting the user ends every login. Sign-outs are stored.

const LIFETIME_MS = 8 * 60 * 60 * 1000;
/** By user: when each token that was signed out would have expired, in rising order. */
const SIGN_OUTS = "sign-outs";
/** A user who has signed out this often loses their older logins too, so that the list need not grow. */
const MAX_SIGN_OUTS = 100;

const expiryOf = (token: string): number => Number(token.split(".")[1]);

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
  const expiresAt = expiryOf(token);
  const [given, expected] = [Buffer.from(token), Buffer.from(sign(secret, user, expiresAt))];
  return expiresAt > Date.now() && given.length === expected.length && timingSafeEqual(given, expected);
}

export function isSignedOut(system: Catalog, token: string): boolean {
  const ended = system.get<number[]>(SIGN_OUTS, userNameIn(token)) ?? [];
  return ended.includes(expiryOf(token)) || (ended.length === MAX_SIGN_OUTS && expiryOf(token) < Math.min(...ended));
}

/** Ends a valid token on every server. */
export function signOut(system: Catalog, token: string): Promise<void> {
  const user = userNameIn(token);
  return system.update((draft) => {
    for (const [name, ended] of draft.entries<number[]>(SIGN_OUTS)) {
      if (Math.max(...ended) < Date.now()) draft.delete(SIGN_OUTS, name);
    }
    const ended = [...(draft.get<number[]>(SIGN_OUTS, user) ?? []), expiryOf(token)];
    draft.set(SIGN_OUTS, user, ended.sort((a, b) => a - b).slice(-MAX_SIGN_OUTS));
  });
}
