import { WarrenError } from "@warrenmq/base";
import type { Catalog, Draft } from "@warrenmq/core";
import { checkPermission, checkTopicPermission } from "./checks.js";
import {
  grantKey,
  type Lookup,
  PERMISSIONS,
  requireUser,
  requireVhost,
  sortedBy,
  TOPIC_PERMISSIONS,
} from "./records.js";
import type { PermissionRow, TopicPermissionRow } from "./rows.js";

interface GrantFilter {
  readonly user?: string;
  readonly vhost?: string;
}

function matches(row: GrantFilter, { user = row.user, vhost = row.vhost }: GrantFilter): boolean {
  return row.user === user && row.vhost === vhost;
}

function requireBoth(catalog: Lookup, { user, vhost }: GrantFilter): void {
  if (user !== undefined) requireUser(catalog, user);
  if (vhost !== undefined) requireVhost(catalog, vhost);
}

function topicsOf(draft: Draft, user: string, vhost: string): TopicPermissionRow[] {
  requireBoth(draft, { user, vhost });
  return draft.get<TopicPermissionRow[]>(TOPIC_PERMISSIONS, grantKey(user, vhost)) ?? [];
}

/** Expects a row that passed its check. Says whether the permission is new. */
export function putPermission(draft: Draft, row: PermissionRow): boolean {
  const { user, vhost, configure, write, read } = row;
  requireBoth(draft, row);
  const isNew = !draft.get(PERMISSIONS, grantKey(user, vhost));
  draft.set(PERMISSIONS, grantKey(user, vhost), { user, vhost, configure, write, read });
  return isNew;
}

/** Says whether it is the user's first in the vhost. */
export function putTopicPermission(draft: Draft, row: TopicPermissionRow): boolean {
  const { user, vhost, exchange, write, read } = row;
  const current = topicsOf(draft, user, vhost);
  const others = current.filter((other) => other.exchange !== exchange);
  draft.set(TOPIC_PERMISSIONS, grantKey(user, vhost), [...others, { user, vhost, exchange, write, read }]);
  return current.length === 0;
}

/** So that nothing is inherited by a later user or vhost of the same name. */
export function removeGrants(draft: Draft, filter: GrantFilter): void {
  for (const [key, row] of draft.entries<PermissionRow>(PERMISSIONS)) {
    if (matches(row, filter)) draft.delete(PERMISSIONS, key);
  }
  for (const [key, rows] of draft.entries<TopicPermissionRow[]>(TOPIC_PERMISSIONS)) {
    if (rows.some((row) => matches(row, filter))) draft.delete(TOPIC_PERMISSIONS, key);
  }
}

export class Permissions {
  constructor(private readonly system: Catalog) {}

  async list(filter: GrantFilter = {}): Promise<PermissionRow[]> {
    const rows = await this.#read<PermissionRow>(PERMISSIONS, filter);
    return sortedBy(
      rows.filter((row) => matches(row, filter)),
      "vhost",
      "user",
    );
  }

  /** Says whether the permission is new. */
  async set(row: PermissionRow): Promise<boolean> {
    checkPermission(row);
    return this.system.update((draft) => putPermission(draft, row));
  }

  clear(user: string, vhost: string): Promise<void> {
    return this.system.update((draft) => {
      requireBoth(draft, { user, vhost });
      const key = grantKey(user, vhost);
      if (!draft.get(PERMISSIONS, key)) {
        throw new WarrenError("not_found", `user '${user}' has no permissions in vhost '${vhost}'`);
      }
      draft.delete(PERMISSIONS, key);
    });
  }

  async listTopics(filter: GrantFilter = {}): Promise<TopicPermissionRow[]> {
    const rows = (await this.#read<TopicPermissionRow[]>(TOPIC_PERMISSIONS, filter)).flat();
    return sortedBy(
      rows.filter((row) => matches(row, filter)),
      "vhost",
      "user",
      "exchange",
    );
  }

  async setTopic(row: TopicPermissionRow): Promise<boolean> {
    checkTopicPermission(row);
    return this.system.update((draft) => putTopicPermission(draft, row));
  }

  /** For one exchange, or for all. */
  clearTopics(user: string, vhost: string, exchange?: string): Promise<void> {
    return this.system.update((draft) => {
      const current = topicsOf(draft, user, vhost);
      const kept = current.filter((row) => row.exchange !== (exchange ?? row.exchange));
      if (kept.length === current.length) {
        throw new WarrenError("not_found", `user '${user}' has no such topic permissions in vhost '${vhost}'`);
      }
      draft.set(TOPIC_PERMISSIONS, grantKey(user, vhost), kept.length > 0 ? kept : undefined);
    });
  }

  async #read<Value>(section: string, filter: GrantFilter): Promise<Value[]> {
    await this.system.refresh();
    requireBoth(this.system, filter);
    return [...this.system.section<Value>(section).values()];
  }
}
