import { unescape as percentDecode } from "node:querystring";
import type { AccessToken } from "./identity.js";
import { guardedName, type PermissionKind, type Rights, type TopicPermissionKind } from "./rights.js";
import type { UserLimits } from "./rows.js";

const SCOPE = /^(configure|write|read):([^/]*)\/([^/]*)(?:\/([^/]*))?$/;

/** The literal pieces between a pattern's stars. */
type Wildcard = readonly string[];

interface Scope {
  readonly kind: string;
  readonly name: Wildcard;
  readonly routingKey: Wildcard | undefined;
}

function matches(pieces: Wildcard, text: string): boolean {
  const first = pieces[0] as string;
  const last = pieces.at(-1) as string;
  if (pieces.length === 1) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (let index = 1; index < pieces.length - 1; index++) {
    const piece = pieces[index] as string;
    const found = text.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return text.length - position >= last.length && text.endsWith(last);
}

/** Variables are filled in last, so that a star or a slash in a claim stands only for itself. */
function readWildcard(pattern: string, variables: Readonly<Record<string, unknown>>): Wildcard {
  const fill = (whole: string, name: string): string => (typeof variables[name] === "string" ? variables[name] : whole);
  return pattern.split("*").map((piece) => percentDecode(piece).replace(/\{([^{}]+)\}/g, fill));
}

/** RabbitMQ's scopes: `KIND:VHOST/NAME` or `KIND:VHOST/NAME/ROUTING_KEY`, percent-encoded, with `*` for any text. */
export class TokenRights implements Rights {
  readonly ended: undefined;
  readonly limits: UserLimits = {};
  /** A topic exchange takes a scope with a routing key. */
  readonly restrictsTopics: boolean = true;
  readonly #scopes: Scope[] = [];

  constructor(
    private readonly token: AccessToken,
    readonly tags: readonly string[],
    vhost: string,
  ) {
    const variables = { ...token.claims, vhost };
    const read = (pattern: string): Wildcard => readWildcard(pattern, variables);
    for (const scope of token.scopes) {
      const [, kind, vhosts = "", name = "", routingKey] = SCOPE.exec(scope) ?? [];
      if (kind === undefined || !matches(read(vhosts), vhost)) continue;
      this.#scopes.push({
        kind,
        name: read(name),
        routingKey: routingKey === undefined ? undefined : read(routingKey),
      });
    }
  }

  get mayEnter(): boolean {
    return this.#scopes.length > 0;
  }

  /** As in RabbitMQ, an expired token allows nothing but keeps its connection, on which it can be renewed. */
  allows(kind: PermissionKind, name: string): boolean {
    if (Date.now() >= this.token.expiresAtMs) return false;
    const guarded = guardedName(name);
    return this.#scopes.some((scope) => scope.kind === kind && matches(scope.name, guarded));
  }

  allowsTopic(kind: TopicPermissionKind, exchange: string, key: string): boolean {
    return this.#scopes.some(
      (scope) =>
        scope.kind === kind && scope.routingKey && matches(scope.name, exchange) && matches(scope.routingKey, key),
    );
  }
}
