import { createHmac, randomBytes } from "node:crypto";
import { LoginQueue } from "./login-queue.js";
import { type PasswordHash, verifyPassword } from "./passwords.js";

const MAX_REMEMBERED = 10_000;

/**
 * Remembers which passwords matched which hashes, since scrypt is too slow to run for every connection or request.
 * The stored hash is part of the key, so a changed password never meets an old verdict.
 */
export class LoginCache {
  readonly #secret = randomBytes(32);
  readonly #verified = new Set<string>();
  readonly #waiting = new Map<string, Promise<boolean>>();
  readonly #queue = new LoginQueue();

  async verify(user: string, password: string, stored: PasswordHash, address: string): Promise<boolean> {
    const attempt = JSON.stringify([user, password, stored.hashing_algorithm, stored.password_hash]);
    const key = createHmac("sha256", this.#secret).update(attempt).digest("base64");
    if (this.#verified.has(key)) return true;
    const same = this.#waiting.get(key);
    if (same !== undefined) return same;
    const verdict = this.#queue.add(address, user, () => verifyPassword(password, stored));
    this.#waiting.set(key, verdict);
    try {
      if (!(await verdict)) return false;
      if (this.#verified.size >= MAX_REMEMBERED) this.#verified.clear();
      this.#verified.add(key);
      return true;
    } finally {
      this.#waiting.delete(key);
    }
  }
}
