// A catalog's form in Redis: lua/functions/catalog-read.lua and catalog-commit.lua, typed.

import type { RedisClient } from "@warrenmq/redis";
import { scripts } from "../generated/scripts.js";
import type { CatalogKeys } from "../keys.js";
import { type Change, type Draft, type Sections, sectionOf } from "./draft.js";

/** A failover can reuse a counter, so each version has a random token too. */
export interface Version {
  readonly counter: number;
  readonly token: string;
}

export interface Commit {
  readonly version: Version;
  readonly changes: readonly Change[];
}

type Page = [cursor: Buffer, fieldsAndValues: Buffer[]];

/** Where a copy starts over that the log does not lead on from. */
export interface Reload {
  readonly version: Version;
  readonly firstPage: Page;
  /** Whether that page is all there is, and so is exactly that version. */
  readonly isWhole: boolean;
}

export type News = { readonly commits: Commit[]; readonly more: boolean } | Reload;

type StoredChange = [field: string, value?: string];

function encodeChange([section, key, value]: Change): StoredChange {
  const field = JSON.stringify([section, key]);
  return value === undefined ? [field] : [field, JSON.stringify(value)];
}

function decodeChange([field, value]: StoredChange): Change {
  const [section, key] = JSON.parse(field) as [string, string];
  return [section, key, value === undefined ? undefined : JSON.parse(value)];
}

function decodeVersion(counter: unknown, token: unknown): Version {
  return { counter: Number(String(counter)), token: String(token) };
}

function decodeCommit([counter, token, changes]: Buffer[]): Commit {
  return {
    version: decodeVersion(counter, token),
    changes: (JSON.parse(String(changes)) as StoredChange[]).map(decodeChange),
  };
}

export class CatalogStorage {
  constructor(
    private readonly redis: RedisClient,
    private readonly keys: CatalogKeys,
  ) {}

  async since(version: Version, timeoutMs?: number): Promise<News> {
    const [kind, first, ...rest] = await this.read([version.counter, version.token], timeoutMs);
    if (String(kind) === "reload") {
      const firstPage = rest[1] as Page;
      return { version: decodeVersion(first, rest[0]), firstPage, isWhole: String(firstPage[0]) === "0" };
    }
    const commits = (rest as Buffer[][]).map(decodeCommit);
    return { commits, more: first === 1 };
  }

  /** Read in pages, so it may mix versions until the commits made meanwhile are applied to it. */
  async scan({ firstPage }: Reload): Promise<Sections> {
    const sections: Sections = new Map();
    for (let [cursor, page] = firstPage; ; [cursor, page] = (await this.read([0, "", String(cursor)])) as Page) {
      for (let index = 0; index < page.length; index += 2) {
        const field = String(page[index]);
        // The version is kept beside the entries.
        if (!field.startsWith("[")) continue;
        const [section, key, value] = decodeChange([field, String(page[index + 1])]);
        sectionOf(sections, section).set(key, value);
      }
      if (String(cursor) === "0") return sections;
    }
  }

  /** The commits that lead from `base` up to and including the draft's, or undefined if it conflicts with one. */
  async commit(base: Version, token: string, draft: Draft): Promise<Commit[] | undefined> {
    const { entries, log, channel = "" } = this.keys;
    const lists = [draft.changes.map(encodeChange), [...draft.read], [...draft.touched]].map((list) =>
      JSON.stringify(list),
    );
    const reply = await this.redis.run(entries, { durable: true }, (link) =>
      link.evaluate(scripts.catalogCommit, [entries, log], [base.counter, base.token, token, ...lists, channel]),
    );
    return Array.isArray(reply) ? reply.map(decodeCommit) : undefined;
  }

  /** Resolves once the replicas have acknowledged a write, which shows that none of them had taken over. */
  async confirmPrimary(timeoutMs?: number): Promise<void> {
    const { entries } = this.keys;
    const options = { durable: true, unchecked: true, timeoutMs };
    await this.redis.run(entries, options, (link) => link.evaluate(scripts.catalogTouch, [entries], []));
  }

  async destroy(): Promise<void> {
    const { entries, log } = this.keys;
    await this.redis.run(entries, { durable: true }, (link) => link.command("UNLINK", [entries, log]));
  }

  private read(args: (string | number)[], timeoutMs?: number): Promise<unknown[]> {
    const { entries, log } = this.keys;
    return this.redis.run(
      entries,
      { timeoutMs },
      (link) => link.evaluate(scripts.catalogRead, [entries, log], args) as Promise<unknown[]>,
    );
  }
}
