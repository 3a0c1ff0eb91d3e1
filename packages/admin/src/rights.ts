import { cleanName, compilePattern } from "@warrenmq/core";
import { grantKey, type Lookup, PERMISSIONS, TOPIC_PERMISSIONS, USERS, type UserRecord } from "./records.js";
import type { PermissionRow, TopicPermissionRow, UserLimits } from "./rows.js";
import { expandTopicPattern } from "./topic-pattern.js";

export type PermissionKind = "configure" | "write" | "read";
export type TopicPermissionKind = "write" | "read";

/** What one user is granted in one vhost, by stored permissions or by a token's scopes. */
export interface Rights {
  /** Why the user is no more. */
  readonly ended: string | undefined;
  readonly mayEnter: boolean;
  readonly tags: readonly string[];
  readonly limits: UserLimits;
  /** If false, `allowsTopic` need not be asked. */
  readonly restrictsTopics: boolean;
  allows(kind: PermissionKind, name: string): boolean;
  allowsTopic(kind: TopicPermissionKind, exchange: string, routingKey: string): boolean;
}

/** The name as the broker will use it, which is what a pattern must see. */
export function guardedName(name: string): string {
  return cleanName(name, "queue") || "amq.default";
}

/** As a permission, the empty pattern allows nothing. */
function permits(source: string, name: string): boolean {
  return source !== "" && compilePattern(source)(name);
}

/** Every answer comes from the process's current copy of the permissions. */
export class StoredRights implements Rights {
  readonly #key: string;
  readonly #userId: string | undefined;

  constructor(
    private readonly system: Lookup,
    private readonly user: string,
    private readonly vhost: string,
  ) {
    this.#key = grantKey(user, vhost);
    this.#userId = system.get<UserRecord>(USERS, user)?.id;
  }

  get ended(): string | undefined {
    return this.#record ? undefined : `user '${this.user}' is deleted`;
  }

  get mayEnter(): boolean {
    return this.#permission !== undefined;
  }

  get tags(): readonly string[] {
    return this.#record?.tags ?? [];
  }

  get limits(): UserLimits {
    return this.#record?.limits ?? {};
  }

  get restrictsTopics(): boolean {
    return this.#topics !== undefined;
  }

  allows(kind: PermissionKind, name: string): boolean {
    const source = this.#permission?.[kind] ?? "";
    return source === ".*" || permits(source, guardedName(name));
  }

  /** An exchange that the user has no topic permission for is unrestricted. */
  allowsTopic(kind: TopicPermissionKind, exchange: string, routingKey: string): boolean {
    const row = this.#topics?.find((topic) => topic.exchange === exchange);
    return !row || permits(expandTopicPattern(row[kind], this.user, this.vhost), routingKey);
  }

  get #record(): UserRecord | undefined {
    const record = this.system.get<UserRecord>(USERS, this.user);
    return record?.id === this.#userId ? record : undefined;
  }

  get #permission(): PermissionRow | undefined {
    return this.#record && this.system.get<PermissionRow>(PERMISSIONS, this.#key);
  }

  get #topics(): TopicPermissionRow[] | undefined {
    return this.system.get<TopicPermissionRow[]>(TOPIC_PERMISSIONS, this.#key);
  }
}
