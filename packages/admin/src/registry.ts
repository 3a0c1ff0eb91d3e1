import { WarrenError } from "@warrenmq/base";
import type { Broker, Vhost } from "@warrenmq/core";
import { MAX_SHORT_STRING_BYTES } from "@warrenmq/wire";
import { invalid } from "./checks.js";

export interface Named {
  readonly vhost: string;
  readonly name: string;
}

export function checkLength(what: string, text: string): void {
  if (Buffer.byteLength(text) > MAX_SHORT_STRING_BYTES) {
    throw invalid(`${what} may have ${MAX_SHORT_STRING_BYTES} bytes at most`);
  }
}

export async function checkExchange(vhost: Vhost, name: string): Promise<void> {
  if (name !== "" && (await vhost.exchanges.check(name)).internal) {
    throw new WarrenError("access_refused", `cannot publish to internal exchange '${name}'`);
  }
}

function keyOf({ vhost, name }: Named): string {
  return JSON.stringify([vhost, name]);
}

/** The definitions of one kind, in a section of the system catalog. */
export class Registry<Definition extends Named> {
  private readonly section: string;

  constructor(
    private readonly broker: Broker,
    private readonly kind: "schedule" | "bridge",
  ) {
    this.section = `${kind}s`;
  }

  /** From the cached copy. */
  get all(): Definition[] {
    return [...this.broker.system.section<Definition>(this.section).values()];
  }

  /** From the cached copy. */
  get(named: Named): Definition | undefined {
    return this.broker.system.get(this.section, keyOf(named));
  }

  /** Fresh and sorted; of all vhosts if none is named. */
  async list(vhost?: string): Promise<Definition[]> {
    await (vhost === undefined ? this.broker.system.refresh() : this.broker.vhosts.open(vhost));
    return this.all
      .filter((definition) => definition.vhost === (vhost ?? definition.vhost))
      .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  }

  /** `define` may run several times. Says whether the definition is new. */
  put(named: Named, define: (previous: Definition | undefined) => Definition): Promise<boolean> {
    if (named.name === "") throw invalid(`the ${this.kind} name is empty`);
    checkLength(`the ${this.kind} name`, named.name);
    return this.broker.system.update((draft) => {
      const previous = draft.get<Definition>(this.section, keyOf(named));
      draft.set(this.section, keyOf(named), define(previous));
      return !previous;
    });
  }

  clear(named: Named): Promise<void> {
    return this.broker.system.update((draft) => {
      if (!draft.get(this.section, keyOf(named))) {
        throw new WarrenError("not_found", `no ${this.kind} '${named.name}' in vhost '${named.vhost}'`);
      }
      draft.delete(this.section, keyOf(named));
    });
  }

  onChange(listener: () => void): () => void {
    return this.broker.system.onChange((section) => {
      if (section === this.section) listener();
    });
  }
}
