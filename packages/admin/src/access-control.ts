import { BlockList, isIP } from "node:net";
import { WarrenError } from "@warrenmq/base";
import type { Broker, Catalog } from "@warrenmq/core";
import type { Identity, TokenVerifier } from "./identity.js";
import { LoginCache } from "./login-cache.js";
import { NO_PASSWORD } from "./passwords.js";
import { requireVhost, USERS, type UserRecord, userRowOf } from "./records.js";
import type { UserRow } from "./rows.js";
import { GUEST } from "./users.js";
import { VhostAccess } from "./vhost-access.js";

export type Role = "management" | "policymaker" | "monitoring" | "administrator";

const TAGS_WITH_ROLE: Readonly<Record<Role, readonly string[]>> = {
  management: ["management", "policymaker", "monitoring", "administrator"],
  policymaker: ["policymaker", "administrator"],
  monitoring: ["monitoring", "administrator"],
  administrator: ["administrator"],
};

export function hasRole(user: Pick<UserRow, "tags">, role: Role): boolean {
  return user.tags.some((tag) => TAGS_WITH_ROLE[role].includes(tag));
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8, "ipv4");
LOOPBACK.addAddress("::1", "ipv6");

export function isLoopback(address: string): boolean {
  const family = isIP(address);
  return family !== 0 && LOOPBACK.check(address, family === 4 ? "ipv4" : "ipv6");
}

/** Logins and permissions, for a server. */
export class AccessControl {
  readonly #system: Catalog;
  readonly #logins = new LoginCache();
  readonly #listeners = new Set<() => void>();
  #isAnnouncing = false;
  /** Stops `onChange`. */
  readonly close: () => void;

  constructor(
    private readonly broker: Broker,
    private readonly tokens?: TokenVerifier,
  ) {
    this.#system = broker.system;
    this.close = this.#system.onChange(() => this.#announce());
  }

  /**
   * Undefined for a wrong password, an unknown user, or guest from another machine. `peerAddress` is "" where it says
   * nothing about the client; `socketAddress` then still decides whose turn it is to be checked.
   */
  async login(
    name: string,
    password: string,
    peerAddress: string,
    socketAddress: string = peerAddress,
  ): Promise<UserRow | undefined> {
    await this.#system.refresh();
    const checked = this.#admissible(name, peerAddress) ?? NO_PASSWORD;
    if (!(await this.#logins.verify(name, password, checked, socketAddress))) return undefined;
    // The password may have changed while the check waited its turn.
    const user = this.#admissible(name, peerAddress);
    return user?.password_hash === checked.password_hash ? user : undefined;
  }

  /** Whether the secret is for `loginWithToken`. Without OAuth 2, none is. */
  isToken(secret: string): boolean {
    return this.tokens?.isToken(secret) ?? false;
  }

  /** Undefined for a token that is refused. */
  async loginWithToken(token: string): Promise<Identity | undefined> {
    const identity = await this.tokens?.verify(token);
    if (identity) await this.#system.refresh();
    return identity;
  }

  /** As `login`, for a caller that has established who this is in another way. */
  async userFrom(name: string, peerAddress: string): Promise<UserRow | undefined> {
    await this.#system.refresh();
    return this.#admissible(name, peerAddress);
  }

  /** Throws "not_found" for a missing vhost, and "access_refused" if the user has no permissions in it. */
  async open(user: Identity, vhost: string): Promise<VhostAccess> {
    await this.#system.refresh();
    const access = this.enter(user, vhost);
    await access.refresh();
    return access;
  }

  /** As `open`, right after a login, which has brought the users and vhosts up to date. */
  enter(user: Identity, vhost: string): VhostAccess {
    requireVhost(this.#system, vhost);
    const access = this.inVhost(user, vhost);
    if (access.revoked) throw new WarrenError("access_refused", access.revoked);
    return access;
  }

  inVhost(user: Identity, vhost: string): VhostAccess {
    return new VhostAccess(this.broker, user, vhost);
  }

  /** Calls `listener` after users, permissions or vhosts may have changed. Returns what stops that. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #admissible(name: string, peerAddress: string): UserRow | undefined {
    const record = this.#system.get<UserRecord>(USERS, name);
    return record && (name !== GUEST || isLoopback(peerAddress)) ? userRowOf(record) : undefined;
  }

  /** Once per batch of changes, when all of it has been applied. */
  #announce(): void {
    if (this.#isAnnouncing) return;
    this.#isAnnouncing = true;
    queueMicrotask(() => {
      this.#isAnnouncing = false;
      for (const listener of [...this.#listeners]) listener();
    });
  }
}
