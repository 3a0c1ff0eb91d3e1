import { WarrenError } from "@warrenmq/base";
import { InvalidArgumentError, type Option } from "commander";
import { listOf, oneOf, option } from "./options.js";

/** Only those with public keys: with a shared secret, whoever can check a token can make one. */
const ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");

type ScopeAliases = Readonly<Record<string, readonly string[]>>;

export interface OAuthSettings {
  readonly issuer: string;
  readonly audience: string;
  /** Without it, the issuer is asked. */
  readonly jwksUrl: string | undefined;
  readonly algorithms: readonly string[];
  readonly scopePrefix: string;
  readonly scopeClaims: readonly string[];
  readonly scopeAliases: ScopeAliases;
  readonly usernameClaims: readonly string[];
}

export type OAuthFlags = { [Name in keyof OAuthSettings as `oauth${Capitalize<Name>}`]?: OAuthSettings[Name] };

/** Whoever could alter the keys on their way could log in as anyone. */
export function isSafeKeyAddress(address: string): boolean {
  const url = URL.parse(address);
  if (url?.protocol === "http:") return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  return url?.protocol === "https:";
}

function keyAddress(text: string): string {
  if (isSafeKeyAddress(text)) return text.trim();
  throw new InvalidArgumentError("Give an https address, or an http one on loopback.");
}

function scopeAliases(text: string): ScopeAliases {
  try {
    const entries = Object.entries<string>(JSON.parse(text));
    if (text.trim().startsWith("{")) return Object.fromEntries(entries.map(([name, of]) => [name, of.split(" ")]));
  } catch {
    // Refused below.
  }
  throw new InvalidArgumentError(
    'Give a JSON object of texts, such as {"reader": "warren.read:*/* warren.tag:management"}.',
  );
}

export function oauthOptions(): Option[] {
  return [
    option("--oauth-issuer <url>", "accept this issuer's access tokens as passwords"),
    option("--oauth-audience <id>", "what their aud claim must hold; RabbitMQ's resource_server_id"),
    option("--oauth-jwks-url <url>", "the signing keys (default: ask the issuer)", keyAddress),
    option("--oauth-algorithms <names>", "those allowed (default: all with public keys)", listOf(oneOf(ALGORITHMS))),
    option("--oauth-scope-prefix <text>", 'what scopes start with, or "none" (default: the audience and a dot)'),
    option("--oauth-scope-claims <paths>", "more claims that hold scopes, such as realm_access.roles", listOf()),
    option("--oauth-scope-aliases <json>", "names that stand for several scopes", scopeAliases),
    option("--oauth-username-claims <names>", "claims that name the user, before sub and client_id", listOf()),
  ];
}

export function readOAuth(flags: OAuthFlags): OAuthSettings | undefined {
  if (!Object.keys(flags).some((name) => name.startsWith("oauth"))) return undefined;
  const { oauthIssuer: issuer, oauthAudience: audience, oauthJwksUrl: jwksUrl, oauthScopePrefix: prefix } = flags;
  if (!issuer || !audience) {
    throw new WarrenError("invalid_argument", "OAuth 2 needs both --oauth-issuer and --oauth-audience");
  }
  if (!jwksUrl && !isSafeKeyAddress(issuer)) {
    throw new WarrenError("invalid_argument", `--oauth-issuer ${issuer} is no https address, so give --oauth-jwks-url`);
  }
  return {
    issuer,
    audience,
    jwksUrl,
    algorithms: flags.oauthAlgorithms ?? ALGORITHMS,
    scopePrefix: prefix === "none" ? "" : (prefix ?? `${audience}.`),
    scopeClaims: flags.oauthScopeClaims ?? [],
    scopeAliases: flags.oauthScopeAliases ?? {},
    usernameClaims: flags.oauthUsernameClaims ?? [],
  };
}
