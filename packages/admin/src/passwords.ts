import { createHash, randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import { WarrenError } from "@warrenmq/base";
import type { UserRow } from "./rows.js";

/** Base64 of a salt and then a digest, which is also how RabbitMQ stores its hashes. */
export type PasswordHash = Pick<UserRow, "password_hash" | "hashing_algorithm">;

interface Algorithm {
  readonly saltBytes: number;
  readonly digestBytes: number;
  digest(password: string, salt: Buffer): Promise<Buffer>;
}

const SCRYPT_NAME = "warren_password_hashing_scrypt";
const RABBITMQ_DEFAULT_ALGORITHM = "rabbit_password_hashing_sha256";

const SCRYPT: Algorithm = {
  saltBytes: 16,
  digestBytes: 32,
  digest: (password, salt) =>
    new Promise((resolve, reject) => {
      const cost = { N: 2 ** 15, r: 8, p: 1, maxmem: 2 ** 26 };
      scrypt(password, salt, SCRYPT.digestBytes, cost, (error, key) => (error ? reject(error) : resolve(key)));
    }),
};

function saltedDigest(name: string, digestBytes: number): Algorithm {
  return {
    saltBytes: 4,
    digestBytes,
    digest: async (password, salt) => createHash(name).update(salt).update(password).digest(),
  };
}

const ALGORITHMS: ReadonlyMap<string, Algorithm> = new Map([
  [SCRYPT_NAME, SCRYPT],
  [RABBITMQ_DEFAULT_ALGORITHM, saltedDigest("sha256", 32)],
  ["rabbit_password_hashing_sha512", saltedDigest("sha512", 64)],
  ["rabbit_password_hashing_md5", saltedDigest("md5", 16)],
]);

export const NO_PASSWORD: PasswordHash = { password_hash: "", hashing_algorithm: SCRYPT_NAME };

/** An empty password gives a user who cannot log in, as in RabbitMQ. */
export async function hashPassword(password: string): Promise<PasswordHash> {
  if (password === "") return NO_PASSWORD;
  const salt = randomBytes(SCRYPT.saltBytes);
  const digest = await SCRYPT.digest(password, salt);
  return { password_hash: Buffer.concat([salt, digest]).toString("base64"), hashing_algorithm: SCRYPT_NAME };
}

/** Checks a hash made elsewhere. Without a named algorithm it is Warren's or RabbitMQ's default, by its length. */
export function adoptHash(hash: string, algorithmName: string | undefined): PasswordHash {
  if (hash === "") return NO_PASSWORD;
  const length = Buffer.from(hash, "base64").length;
  const fits = ({ saltBytes, digestBytes }: Algorithm): boolean => length === saltBytes + digestBytes;
  const name = algorithmName ?? (fits(SCRYPT) ? SCRYPT_NAME : RABBITMQ_DEFAULT_ALGORITHM);
  const algorithm = ALGORITHMS.get(name);
  if (!algorithm) {
    const known = [...ALGORITHMS.keys()].join(", ");
    throw new WarrenError("invalid_argument", `unknown hashing algorithm '${name}', expected one of ${known}`);
  }
  if (!fits(algorithm)) throw new WarrenError("invalid_argument", `the password hash is not a base64 ${name} hash`);
  return { password_hash: hash, hashing_algorithm: name };
}

/** Every refusal costs one scrypt, so that its timing does not tell which users exist. */
export async function verifyPassword(password: string, stored: PasswordHash): Promise<boolean> {
  const algorithm = stored.password_hash === "" ? undefined : ALGORITHMS.get(stored.hashing_algorithm);
  if (algorithm) {
    const bytes = Buffer.from(stored.password_hash, "base64");
    const digest = await algorithm.digest(password, bytes.subarray(0, algorithm.saltBytes));
    if (timingSafeEqual(digest, bytes.subarray(algorithm.saltBytes)) && password !== "") return true;
  }
  if (algorithm !== SCRYPT) await SCRYPT.digest(password, Buffer.alloc(SCRYPT.saltBytes));
  return false;
}
