import type { Identity, TokenVerifier } from "@warrenmq/admin";
import { type Logger, WarrenError } from "@warrenmq/base";
import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import { isSafeKeyAddress, type OAuthSettings } from "./settings/oauth-flags.js";

/** A JWT's header is a JSON object, and so starts with these letters. */
const JWT = /^ey[\w-]+\.[\w-]+\.[\w-]*$/;
const FETCH_TIMEOUT_MS = 4000;
/** An unknown key id makes the keys be fetched again, but no more often than this. */
const REFETCH_AFTER_MS = 5000;
/** Where Keycloak's authorization services put scopes. */
const STANDARD_SCOPE_CLAIMS = ["scope", "authorization.permissions.scopes"];
const MAX_SCOPES = 2048;

/** What is at a claim's name, or at a dotted path through objects and lists. A name may hold dots, as a URL does. */
function valuesAt(value: unknown, path: string): unknown[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, path));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) => {
    if (name === path) return [inner].flat();
    return path.startsWith(`${name}.`) ? valuesAt(inner, path.slice(name.length + 1)) : [];
  });
}

/** Checks OAuth 2 access tokens against their issuer's published keys, and reads RabbitMQ's scopes from them. */
export class JwtVerifier implements TokenVerifier {
  #keys: Promise<JWTVerifyGetKey> | undefined;

  constructor(
    private readonly settings: OAuthSettings,
    private readonly logger: Logger,
  ) {}

  isToken(secret: string): boolean {
    return JWT.test(secret);
  }

  async verify(token: string): Promise<Identity | undefined> {
    const { issuer, audience, algorithms } = this.settings;
    try {
      const options = { issuer, audience, algorithms: [...algorithms], requiredClaims: ["exp"] };
      const { payload } = await jwtVerify(token, this.#findKey.bind(this), options);
      return this.#identify(payload);
    } catch (error) {
      if (error instanceof WarrenError) throw error;
      // jose's errors carry the token's claims, which stay out of the log.
      this.logger.warn({ reason: (error as Error).message }, "Refused an OAuth 2 token");
      return undefined;
    }
  }

  async #findKey(...request: Parameters<JWTVerifyGetKey>): Promise<Awaited<ReturnType<JWTVerifyGetKey>>> {
    try {
      this.#keys ??= this.#locateKeys().catch((error) => {
        this.#keys = undefined;
        throw error;
      });
      return await (await this.#keys)(...request);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      const { message, cause } = error as Error;
      const reason = cause instanceof Error ? `${message}: ${cause.message}` : message;
      this.logger.error({ reason }, "Could not get the OAuth 2 issuer's keys");
      throw new WarrenError("unavailable", "the token cannot be checked, since its issuer's keys are out of reach");
    }
  }

  async #locateKeys(): Promise<JWTVerifyGetKey> {
    const address = this.settings.jwksUrl ?? (await this.#discover());
    const options = { timeoutDuration: FETCH_TIMEOUT_MS, cooldownDuration: REFETCH_AFTER_MS };
    return createRemoteJWKSet(new URL(address), options);
  }

  async #discover(): Promise<string> {
    const address = `${this.settings.issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
    const reply = await fetch(address, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS), redirect: "error" });
    if (!reply.ok) throw new Error(`${address} answered ${reply.status}`);
    const { jwks_uri: found = "" } = (await reply.json()) as { jwks_uri?: string };
    if (isSafeKeyAddress(found)) return found;
    throw new Error(`${address} gives no https address as its jwks_uri`);
  }

  #identify(claims: JWTPayload): Identity {
    const { scopePrefix, scopeClaims, scopeAliases } = this.settings;
    const nameClaims = [...this.settings.usernameClaims, "sub", "client_id"];
    const name = nameClaims.map((claim) => claims[claim]).find((value) => typeof value === "string" && value !== "");
    if (typeof name !== "string") throw new Error(`it names its user in none of ${nameClaims.join(", ")}`);

    const scopes = [...STANDARD_SCOPE_CLAIMS, ...scopeClaims]
      .flatMap((path) => valuesAt(claims, path))
      .flatMap((value) => (typeof value === "string" ? value.split(" ") : []))
      .flatMap((scope) => [scope, ...(Object.hasOwn(scopeAliases, scope) ? (scopeAliases[scope] as string[]) : [])])
      .filter((scope) => scope.startsWith(scopePrefix))
      .map((scope) => scope.slice(scopePrefix.length));
    if (scopes.length > MAX_SCOPES) throw new Error(`it has more than ${MAX_SCOPES} scopes`);
    const tags = scopes.filter((scope) => scope.startsWith("tag:")).map((scope) => scope.slice("tag:".length));
    return { name, tags, token: { scopes, claims, expiresAtMs: (claims.exp as number) * 1000 } };
  }
}
