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

/** A catalog as it would be after some changes that are not committed yet. */
export class Draft {
  private readonly overlay: Sections = new Map();
  private readonly journal: Change[] = [];

  constructor(private readonly base: Sections) {}

  get changes(): readonly Change[] {
    return this.journal;
  }

  get<Value>(section: string, key: string): Value | undefined {
    const staged = this.overlay.get(section);
    return (staged?.has(key) ? staged : this.base.get(section))?.get(key) as Value | undefined;
  }

  set(section: string, key: string, value: unknown): void {
    sectionOf(this.overlay, section).set(key, value);
    this.journal.push([section, key, value]);
  }

  delete(section: string, key: string): void {
    if (this.get(section, key) !== undefined) this.set(section, key, undefined);
  }

  entries<Value>(section: string): [string, Value][] {
    const staged = this.overlay.get(section);
    const kept = [...(this.base.get(section) ?? [])].filter(([key]) => !staged?.has(key));
    return [...(kept as [string, Value][]), ...this.staged<Value>(section)];
  }

  /** Only what this draft has set. */
  staged<Value>(section: string): [string, Value][] {
    return [...(this.overlay.get(section) ?? [])].filter(([, value]) => value !== undefined) as [string, Value][];
  }

  size(section: string): number {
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
