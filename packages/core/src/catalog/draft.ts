/** Sections of keyed JSON values. */
export type Sections = Map<string, Map<string, unknown>>;

/** Sets the value, or deletes it if undefined. */
export type Change = readonly [section: string, key: string, value: unknown];

export function sectionOf(sections: Sections, name: string): Map<string, unknown> {
  let section = sections.get(name);
  if (!section) {
    section = new Map();
    sections.set(name, section);
  }
  return section;
}

const EVERYTHING = "*";

function tagOf(section: string, key: string): string {
  return JSON.stringify([section, key]);
}

/**
 * A catalog as it would be after some changes that are not committed yet. It notes what was read and what is
 * touched, since its commit conflicts only with those that touch what it read.
 */
export class Draft {
  private readonly overlay: Sections = new Map();
  private readonly journal: Change[] = [];
  readonly read = new Set<string>();
  readonly touched = new Set<string>();

  constructor(private readonly base: Sections) {}

  get changes(): readonly Change[] {
    return this.journal;
  }

  get<Value>(section: string, key: string): Value | undefined {
    this.read.add(tagOf(section, key));
    const staged = this.overlay.get(section);
    return (staged?.has(key) ? staged : this.base.get(section))?.get(key) as Value | undefined;
  }

  set(section: string, key: string, value: unknown): void {
    sectionOf(this.overlay, section).set(key, value);
    this.touched.add(tagOf(section, key));
    this.journal.push([section, key, value]);
  }

  delete(section: string, key: string): void {
    if (this.get(section, key) !== undefined) this.set(section, key, undefined);
  }

  /** For an edit that looks the entries up through an index: `group` names those that it asked for. */
  readGroup(group: string): void {
    this.read.add(tagOf("", group));
  }

  /** For an edit that adds to or removes from such a group. */
  touchGroup(group: string): void {
    this.touched.add(tagOf("", group));
  }

  /** Makes the commit conflict with any other. */
  readEverything(): void {
    this.read.add(EVERYTHING);
  }

  entries<Value>(section: string): [string, Value][] {
    this.readEverything();
    const staged = this.overlay.get(section);
    const kept = [...(this.base.get(section) ?? [])].filter(([key]) => !staged?.has(key));
    return [...(kept as [string, Value][]), ...this.staged<Value>(section)];
  }

  /** Only what this draft has set. */
  staged<Value>(section: string): [string, Value][] {
    return [...(this.overlay.get(section) ?? [])].filter(([, value]) => value !== undefined) as [string, Value][];
  }

  size(section: string): number {
    this.readEverything();
    const base = this.base.get(section);
    let size = base?.size ?? 0;
    for (const [key, value] of this.overlay.get(section) ?? []) {
      size += Number(value !== undefined) - Number(base?.has(key) ?? false);
    }
    return size;
  }

  /** Keeps only the first `count` changes. */
  truncate(count: number): void {
    if (count === this.journal.length) return;
    const kept = this.journal.splice(0).slice(0, count);
    this.overlay.clear();
    for (const change of kept) this.set(...change);
  }
}
