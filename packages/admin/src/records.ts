// How users and permissions are written in the system catalog.
import { sortInTurns, WarrenError } from "@warrenmq/base";
import { VHOSTS } from "@warrenmq/core";
import type { UserRow } from "./rows.js";

/** By name: a `UserRecord`. */
export const USERS = "users";
/** By `grantKey`: a `PermissionRow`. */
export const PERMISSIONS = "permissions";
/** By `grantKey`: a list of `TopicPermissionRow`. */
export const TOPIC_PERMISSIONS = "topic-permissions";
/** Single facts about the installation. */
export const ADMIN = "admin";

export interface UserRecord extends UserRow {
  /** A user who is deleted and added again is someone else to the connections of the first. */
  readonly id: string;
}

/** The catalog's copy, or a draft of it. */
export interface Lookup {
  get<Value>(section: string, key: string): Value | undefined;
}

export class UnknownUserError extends WarrenError {
  constructor(name: string) {
    super("not_found", `User "${name}" does not exist`);
  }
}

export function grantKey(user: string, vhost: string): string {
  return JSON.stringify([vhost, user]);
}

export function userRowOf({ id: _, ...row }: UserRecord): UserRow {
  return row;
}

export function requireUser(catalog: Lookup, name: string): UserRecord {
  const user = catalog.get<UserRecord>(USERS, name);
  if (!user) throw new UnknownUserError(name);
  return user;
}

export function requireVhost<Record>(catalog: Lookup, name: string): Record {
  const vhost = catalog.get<Record>(VHOSTS, name);
  if (!vhost) throw new WarrenError("not_found", `vhost ${name} not found`);
  return vhost;
}

/** By code unit, so that the order is the same in every locale. */
export function sortedBy<Row>(rows: Iterable<Row>, ...keys: (keyof Row)[]): Promise<Row[]> {
  return sortInTurns([...rows], (a, b) => {
    for (const key of keys) if (a[key] !== b[key]) return a[key] < b[key] ? -1 : 1;
    return 0;
  });
}
