import { mapInTurns, randomToken, WarrenError } from "@warrenmq/base";
import { type Catalog, type Draft, VHOSTS } from "@warrenmq/core";
import { checkName, checkUserLimits, invalid, splitTags, withoutLimit } from "./checks.js";
import { adoptHash, hashPassword, NO_PASSWORD, type PasswordHash, verifyPassword } from "./passwords.js";
import { putPermission, removeGrants } from "./permissions.js";
import { ADMIN, requireUser, sortedBy, USERS, type UserRecord, userRowOf } from "./records.js";
import type { UserRow } from "./rows.js";

export const GUEST = "guest";

/** What is left out stays as it is. */
export interface UserChanges {
  /** An empty one means that the user cannot log in. */
  readonly password?: string;
  readonly passwordHash?: string;
  readonly hashingAlgorithm?: string;
  readonly tags?: readonly string[];
}

type Fields = Partial<Omit<UserRow, "name">>;

async function fieldsOf({ password, passwordHash, hashingAlgorithm, tags }: UserChanges): Promise<Fields> {
  let hash: PasswordHash | undefined;
  if (password !== undefined && passwordHash !== undefined) throw invalid("give a password or its hash, not both");
  if (password !== undefined) hash = await hashPassword(password);
  if (passwordHash !== undefined) hash = adoptHash(passwordHash, hashingAlgorithm);
  return { ...hash, ...(tags && { tags: splitTags(tags) }) };
}

/** Says whether the user is new. */
export function putUser(draft: Draft, name: string, fields: Fields): boolean {
  checkName("user", name);
  const current = draft.get<UserRecord>(USERS, name);
  const base: UserRecord = current ?? { id: randomToken(), name, tags: [], limits: {}, ...NO_PASSWORD };
  draft.set(USERS, name, { ...base, ...fields });
  return !current;
}

export class Users {
  constructor(private readonly system: Catalog) {}

  async list(): Promise<UserRow[]> {
    await this.system.refresh();
    return mapInTurns(await sortedBy(this.system.section<UserRecord>(USERS).values(), "name"), userRowOf);
  }

  async get(name: string): Promise<UserRow> {
    await this.system.refresh();
    return userRowOf(requireUser(this.system, name));
  }

  /** For operators. Servers use `AccessControl.login`. */
  async authenticate(name: string, password: string): Promise<boolean> {
    await this.system.refresh();
    return verifyPassword(password, this.system.get<UserRecord>(USERS, name) ?? NO_PASSWORD);
  }

  async add(name: string, changes: UserChanges): Promise<void> {
    const fields = await fieldsOf(changes);
    await this.system.update((draft) => {
      if (!putUser(draft, name, fields)) throw new WarrenError("already_exists", `User "${name}" already exists`);
    });
  }

  /** Creates or changes the user, and says whether they are new. */
  async put(name: string, changes: UserChanges): Promise<boolean> {
    const fields = await fieldsOf(changes);
    return this.system.update((draft) => putUser(draft, name, fields));
  }

  async update(name: string, changes: UserChanges): Promise<void> {
    const fields = await fieldsOf(changes);
    await this.#change(name, () => fields);
  }

  delete(name: string): Promise<void> {
    return this.system.update((draft) => {
      requireUser(draft, name);
      draft.delete(USERS, name);
      removeGrants(draft, { user: name });
    });
  }

  /** Passes over those who do not exist. */
  async deleteAll(names: readonly string[]): Promise<void> {
    await this.system.refresh();
    for (const name of new Set(names)) if (this.system.get(USERS, name)) await this.delete(name);
  }

  /** Keeps the limits that are not named. */
  async setLimits(name: string, limits: unknown): Promise<void> {
    const checked = checkUserLimits(limits);
    await this.#change(name, (user) => ({ limits: { ...user.limits, ...checked } }));
  }

  async clearLimits(name: string, limit?: string): Promise<void> {
    if (limit !== undefined) checkUserLimits({ [limit]: 0 });
    await this.#change(name, (user) => ({ limits: withoutLimit(user.limits, limit) }));
  }

  /**
   * Creates the first administrator, and says whether it did. It acts once per installation, and not at all if there
   * are users by then, so a deleted guest stays deleted.
   */
  async seedDefault({ user, password } = { user: GUEST, password: GUEST }): Promise<boolean> {
    await this.system.refresh();
    if (this.system.get(ADMIN, "seeded")) return false;
    const fields = await fieldsOf({ password, tags: ["administrator"] });
    return this.system.update((draft) => {
      const isFirst = !draft.get(ADMIN, "seeded") && draft.size(USERS) === 0;
      draft.set(ADMIN, "seeded", true);
      if (!isFirst) return false;
      putUser(draft, user, fields);
      if (draft.get(VHOSTS, "/")) putPermission(draft, { user, vhost: "/", configure: ".*", write: ".*", read: ".*" });
      return true;
    });
  }

  #change(name: string, fieldsFor: (user: UserRecord) => Fields): Promise<boolean> {
    return this.system.update((draft) => putUser(draft, name, fieldsFor(requireUser(draft, name))));
  }
}
