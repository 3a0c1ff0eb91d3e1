/** An OAuth 2 access token that has been verified. */
export interface AccessToken {
  /** Without their prefix, such as `read:%2F/orders`. */
  readonly scopes: readonly string[];
  readonly claims: Readonly<Record<string, unknown>>;
  readonly expiresAtMs: number;
}

/** Who has logged in. With a token it is no stored user, not even one of the same name. */
export interface Identity {
  readonly name: string;
  readonly tags: readonly string[];
  readonly token?: AccessToken;
}

/** The server supplies this, so that no other program loads a JWT library. */
export interface TokenVerifier {
  /** Whether the secret has the form of a token, and so is no password. */
  isToken(secret: string): boolean;
  /** Undefined for a token that is refused. Throws "unavailable" if the signing keys cannot be had. */
  verify(token: string): Promise<Identity | undefined>;
}
