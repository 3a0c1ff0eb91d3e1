import { describeResource, WarrenError } from "@warrenmq/base";
import { type Binding, cleanName, compilePattern, type Message, VHOSTS } from "@warrenmq/core";
import { PROPERTY_FLAGS, readProperty, scanProperties, textOf } from "@warrenmq/wire";
import { grantKey, type Lookup, PERMISSIONS, TOPIC_PERMISSIONS, USERS, type UserRecord } from "./records.js";
import type { PermissionRow, TopicPermissionRow } from "./rows.js";
import { expandTopicPattern } from "./topic-pattern.js";

export type PermissionKind = "configure" | "write" | "read";

/** As a permission, the empty pattern allows nothing. */
function permits(source: string, name: string): boolean {
  return source !== "" && compilePattern(source)(name);
}

/** The name as the broker will use it, which is what a pattern must see. */
function guardedName(name: string): string {
  return cleanName(name, "queue") || "amq.default";
}

/** What one user may do in one vhost. Every answer comes from the process's current copy of the permissions. */
export class VhostAccess {
  readonly #key: string;
  readonly #userId: string | undefined;

  constructor(
    private readonly system: Lookup,
    readonly user: string,
    readonly vhost: string,
  ) {
    this.#key = grantKey(user, vhost);
    this.#userId = system.get<UserRecord>(USERS, user)?.id;
  }

  /** Why the user can no longer be in the vhost at all. */
  get revoked(): string | undefined {
    if (!this.#record) return `user '${this.user}' is deleted`;
    if (!this.system.get(VHOSTS, this.vhost)) return `vhost '${this.vhost}' is deleted`;
    return this.#permission ? undefined : `access to vhost '${this.vhost}' refused for user '${this.user}'`;
  }

  get tags(): readonly string[] {
    return this.#record?.tags ?? [];
  }

  get maxChannels(): number | undefined {
    const limit = this.#record?.limits["max-channels"] ?? -1;
    return limit < 0 ? undefined : limit;
  }

  get restrictsTopics(): boolean {
    return this.#topics !== undefined;
  }

  allows(kind: PermissionKind, name: string): boolean {
    const source = this.#permission?.[kind] ?? "";
    return source === ".*" || permits(source, guardedName(name));
  }

  check(kind: PermissionKind, type: "queue" | "exchange", name: string): void {
    if (!this.allows(kind, name)) throw this.#refusal(kind, describeResource(type, guardedName(name), this.vhost));
  }

  /** An exchange that the user has no topic permission for is unrestricted. */
  checkTopic(kind: "write" | "read", exchange: string, routingKey: string): void {
    const row = this.#topics?.find((topic) => topic.exchange === guardedName(exchange));
    if (!row || permits(expandTopicPattern(row[kind], this.user, this.vhost), routingKey)) return;
    throw this.#refusal(kind, `topic '${routingKey}' in ${describeResource("exchange", exchange, this.vhost)}`);
  }

  /** Covers the exchange, the routing key with its CC and BCC, and the `user_id` property. */
  checkPublish({ exchange, routingKey, properties }: Omit<Message, "body">): void {
    this.check("write", "exchange", exchange);
    if (this.restrictsTopics) {
      const { cc, bcc } = scanProperties(properties);
      const extraKeys = [cc, bcc].flatMap((field) => (field?.type === "array" ? field.value.map(textOf) : []));
      for (const key of [routingKey, ...extraKeys]) if (key !== undefined) this.checkTopic("write", exchange, key);
    }
    if (!(properties.readUInt16BE(0) & PROPERTY_FLAGS.userId)) return;
    const claimed = readProperty(properties, "userId");
    if (claimed === this.user || this.tags.includes("impersonator")) return;
    const detail = `user_id property set to '${claimed}' but authenticated user was '${this.user}'`;
    throw new WarrenError("precondition_failed", detail);
  }

  /** For making or removing a binding. */
  checkBinding({ source, destinationType, destination, routingKey }: Omit<Binding, "arguments">): void {
    this.check("write", destinationType, destination);
    this.check("read", "exchange", source);
    this.checkTopic("read", source, routingKey);
  }

  /** Giving a queue a dead-letter exchange, or an exchange an alternate, is a way to read here and write there. */
  checkOnward(type: "queue" | "exchange", name: string, onwardExchange: unknown): void {
    if (typeof onwardExchange !== "string") return;
    this.check("read", type, name);
    this.check("write", "exchange", onwardExchange);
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

  #refusal(kind: PermissionKind, resource: string): WarrenError {
    return new WarrenError("access_refused", `${kind} access to ${resource} refused for user '${this.user}'`);
  }
}
