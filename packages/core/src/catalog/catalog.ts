import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Logger, randomToken, warnUnlessClosed } from "@warrenmq/base";
import type { RedisClient } from "@warrenmq/redis";
import { Batcher } from "../batcher.js";
import type { CatalogKeys } from "../keys.js";
import { CatalogStorage, type Commit, type Reload, type Version } from "./catalog-storage.js";
import { type Change, Draft, type Sections, sectionOf } from "./draft.js";

/** Called for each entry that changed. `value` is undefined for a deleted one, `previous` for a new one. */
export type CatalogListener = (section: string, key: string, value: unknown, previous: unknown) => void;

export interface CatalogGuard {
  readonly key: string;
  readonly token: string;
}

type Edit = (draft: Draft) => unknown;

const EDITS_PER_COMMIT = 500;
const CHANGES_PER_COMMIT = 1000;
const LONGEST_CONFLICT_PAUSE_MS = 50;

/**
 * A small database in one slot, of which every process keeps a whole copy. Reads come from the copy, and are as
 * fresh as the last `refresh`. Writes are optimistic: worked out from the copy, and committed only if it was current.
 */
export class Catalog {
  private readonly storage: CatalogStorage;
  private readonly sections: Sections = new Map();
  private readonly listeners = new Set<CatalogListener>();
  private version: Version = { counter: 0, token: "" };
  private reloading: Promise<void> | undefined;

  private readonly refreshes = new Batcher<undefined, undefined>(Number.POSITIVE_INFINITY, async (waiters) => {
    await this.catchUp();
    return waiters;
  });

  private readonly edits = new Batcher<Edit, PromiseSettledResult<unknown>>(EDITS_PER_COMMIT, (edits) =>
    this.commit(edits),
  );

  constructor(
    private readonly redis: RedisClient,
    private readonly keys: CatalogKeys,
    /** Lets a commit follow others that touched nothing it read. Edits must then read only through their draft. */
    private readonly mergesCommits: boolean = false,
  ) {
    this.storage = new CatalogStorage(redis, keys);
  }

  /** Rises with every commit. */
  get counter(): number {
    return this.version.counter;
  }

  /** Lets a script check that the copy is current. There is none on a Cluster, where scripts keep to one slot. */
  get guard(): CatalogGuard | undefined {
    return this.redis.kind === "cluster" ? undefined : { key: this.keys.entries, token: this.version.token };
  }

  get<Value>(section: string, key: string): Value | undefined {
    return this.sections.get(section)?.get(key) as Value | undefined;
  }

  /** A live view. */
  section<Value>(name: string): ReadonlyMap<string, Value> {
    return sectionOf(this.sections, name) as ReadonlyMap<string, Value>;
  }

  /** When this resolves, the copy has every commit that returned before it was called. */
  refresh(): Promise<void> {
    return this.refreshes.add(undefined);
  }

  /** As `refresh`, at once, for a caller that does its own batching. */
  async catchUp(timeoutMs?: number): Promise<void> {
    for (;;) {
      const base = this.version;
      const news = await this.storage.since(base, timeoutMs);
      if ("commits" in news && (news.commits.length === 0 || this.version === base)) {
        for (const commit of news.commits) this.apply(commit);
        if (!news.more) return;
      } else if ("commits" in news) {
        // The copy moved on meanwhile, and may be past all of these.
        if (!news.more && this.counter >= base.counter + news.commits.length) return;
      } else if (this.version === base) {
        const isEnough = news.isWhole && !this.reloading;
        this.reloading ??= this.reload(news).finally(() => {
          this.reloading = undefined;
        });
        await this.reloading;
        if (isEnough) return;
      }
    }
  }

  /** Whether `catchUp` can be misled by a primary that does not know yet that it has been replaced. */
  get canBeMisled(): boolean {
    return this.redis.kind !== "single";
  }

  /** As `catchUp`, and sure even then, at the price of a replicated write. */
  async catchUpSurely(timeoutMs?: number): Promise<void> {
    await this.storage.confirmPrimary(timeoutMs);
    await this.catchUp(timeoutMs);
  }

  /**
   * Runs `edit` on current contents and commits what it changed, atomically and durably. If it throws, nothing is
   * changed. It may run several times, so it must have no other effect.
   */
  async update<Result>(edit: (draft: Draft) => Result): Promise<Result> {
    const outcome = await this.edits.add(edit);
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value as Result;
  }

  onChange(listener: CatalogListener): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Keeps the copy current without being asked, until the store is closed. */
  watch(logger: Logger): void {
    const refresh = (): void => void this.refresh().catch(warnUnlessClosed(logger, "Could not read new settings"));
    if (this.keys.channel) this.redis.listen(this.keys.channel, { onMessage: refresh, onListening: refresh });
  }

  async destroy(): Promise<void> {
    await this.storage.destroy();
    await this.refresh();
  }

  private async commit(edits: Edit[]): Promise<PromiseSettledResult<unknown>[]> {
    for (let conflicts = 0; ; conflicts++) {
      const base = this.version;
      const draft = new Draft(this.sections);
      const outcomes: PromiseSettledResult<unknown>[] = [];
      for (const edit of edits) {
        outcomes.push(attempt(edit, draft));
        if (draft.changes.length >= CHANGES_PER_COMMIT) break;
      }
      if (draft.changes.length === 0) {
        // With nothing to commit, only a read can show that the copy was current at some moment of the call.
        if (conflicts > 0) return outcomes;
        await this.catchUp();
        if (this.version === base) return outcomes;
        continue;
      }
      if (!this.mergesCommits) draft.readEverything();
      const commits = await this.storage.commit(base, randomToken(), draft);
      if (commits) {
        // The copy may have moved on meanwhile, to one of these or past them.
        const known = commits.findIndex(({ version }) => version.token === this.version.token);
        if (this.version !== base && known < 0) await this.catchUp();
        else for (const commit of commits.slice(known + 1)) this.apply(commit);
        return outcomes;
      }
      if (conflicts > 0) await sleep(Math.random() * Math.min(2 ** conflicts, LONGEST_CONFLICT_PAUSE_MS));
      await this.catchUp();
    }
  }

  private apply({ version, changes }: Commit): void {
    this.version = version;
    for (const change of changes) {
      const previous = put(this.sections, change);
      for (const listener of this.listeners) listener(...change, previous);
    }
  }

  private async reload(start: Reload): Promise<void> {
    const loaded = await this.storage.scan(start);
    let { version } = start;
    for (let more = !start.isWhole; more; ) {
      const news = await this.storage.since(version);
      // The log has moved past the start of the scan; the caller starts over.
      if (!("commits" in news)) return;
      for (const commit of news.commits) {
        for (const change of commit.changes) put(loaded, change);
        version = commit.version;
      }
      more = news.more;
    }
    this.apply({ version, changes: differences(this.sections, loaded) });
  }
}

function attempt(edit: Edit, draft: Draft): PromiseSettledResult<unknown> {
  const before = draft.changes.length;
  try {
    return { status: "fulfilled", value: edit(draft) };
  } catch (reason) {
    draft.truncate(before);
    return { status: "rejected", reason };
  }
}

/** Returns the value that was there. */
function put(sections: Sections, [name, key, value]: Change): unknown {
  const section = sectionOf(sections, name);
  const previous = section.get(key);
  if (value === undefined) section.delete(key);
  else section.set(key, value);
  return previous;
}

function differences(from: Sections, to: Sections): Change[] {
  const changes: Change[] = [];
  for (const [name, section] of from) {
    for (const key of section.keys()) if (!to.get(name)?.has(key)) changes.push([name, key, undefined]);
  }
  for (const [name, section] of to) {
    const old = from.get(name);
    for (const [key, value] of section) {
      if (!old?.has(key) || !isDeepStrictEqual(old.get(key), value)) changes.push([name, key, value]);
    }
  }
  return changes;
}
