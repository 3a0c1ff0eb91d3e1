import { describeResource, WarrenError } from "@warrenmq/base";
import { type Binding, type Broker, type Message, routingTypeOf, VHOSTS } from "@warrenmq/core";
import { PROPERTY_FLAGS, readProperty, scanProperties, textOf } from "@warrenmq/wire";
import type { Identity } from "./identity.js";
import { guardedName, type PermissionKind, type Rights, StoredRights, type TopicPermissionKind } from "./rights.js";
import { TokenRights } from "./token-rights.js";

/** The checks on what one user does in one vhost. Those of topics read the process's copy of the exchanges. */
export class VhostAccess {
  readonly user: string;
  readonly #rights: Rights;

  constructor(
    private readonly broker: Broker,
    readonly identity: Identity,
    readonly vhost: string,
  ) {
    const { name, tags, token } = identity;
    this.user = name;
    this.#rights = token ? new TokenRights(token, tags, vhost) : new StoredRights(broker.system, name, vhost);
  }

  /** Why the user can no longer be in the vhost at all. */
  get revoked(): string | undefined {
    const { ended, mayEnter } = this.#rights;
    if (ended) return ended;
    if (!this.broker.system.get(VHOSTS, this.vhost)) return `vhost '${this.vhost}' is deleted`;
    return mayEnter ? undefined : `access to vhost '${this.vhost}' refused for user '${this.user}'`;
  }

  get tags(): readonly string[] {
    return this.#rights.tags;
  }

  get maxChannels(): number | undefined {
    const limit = this.#rights.limits["max-channels"] ?? -1;
    return limit < 0 ? undefined : limit;
  }

  get restrictsTopics(): boolean {
    return this.#rights.restrictsTopics;
  }

  /** Brings up to date what the checks of topics read, for a user to whom they apply. */
  async refresh(): Promise<void> {
    if (this.restrictsTopics) await this.broker.vhost(this.vhost).refresh();
  }

  allows(kind: PermissionKind, name: string): boolean {
    return this.#rights.allows(kind, name);
  }

  check(kind: PermissionKind, type: "queue" | "exchange", name: string): void {
    if (!this.allows(kind, name)) throw this.#refusal(kind, describeResource(type, guardedName(name), this.vhost));
  }

  /** Only a topic exchange is narrowed. */
  checkTopic(kind: TopicPermissionKind, exchange: string, routingKey: string): void {
    const name = guardedName(exchange);
    if (this.#rights.allowsTopic(kind, name, routingKey)) return;
    const { definitions } = this.broker.vhost(this.vhost);
    const definition = definitions.exchanges.get(exchange && name);
    // It might be a topic exchange by the time that it is used.
    if (!definition) throw definitions.missing("exchange", exchange);
    if (routingTypeOf(definition) !== "topic") return;
    throw this.#refusal(kind, `topic '${routingKey}' in ${definitions.describe("exchange", exchange)}`);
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
  checkOnward(type: "queue" | "exchange", name: string, onwardExchange: unknown, onwardKey?: unknown): void {
    if (typeof onwardExchange !== "string") return;
    this.check("read", type, name);
    this.check("write", "exchange", onwardExchange);
    // The exchange may be declared later.
    if (typeof onwardKey === "string" && this.broker.vhost(this.vhost).definitions.exchanges.has(onwardExchange)) {
      this.checkTopic("write", onwardExchange, onwardKey);
    }
  }

  #refusal(kind: PermissionKind, resource: string): WarrenError {
    const why = Date.now() >= (this.identity.token?.expiresAtMs ?? Infinity) ? ": the token has expired" : "";
    return new WarrenError("access_refused", `${kind} access to ${resource} refused for user '${this.user}'${why}`);
  }
}
