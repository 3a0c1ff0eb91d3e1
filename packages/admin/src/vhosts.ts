import { forEachInTurns, mapInBatches, WarrenError } from "@warrenmq/base";
import { type Broker, type Definitions, VHOSTS, type Vhost, type VhostRecord } from "@warrenmq/core";
import { checkDefaultQueueType, checkName, checkVhostLimits, splitTags, withoutLimit } from "./checks.js";
import { removeGrants } from "./permissions.js";
import { requireVhost, sortedBy } from "./records.js";
import type { VhostLimits, VhostRow } from "./rows.js";
import { isTracing, setTracing } from "./tracing.js";

/** Sections of the system catalog that other packages keep. Each entry names its vhost, and goes with it. */
const SECTIONS_BY_VHOST: readonly string[] = ["schedules", "bridges"];

const VHOSTS_AT_ONCE = 200;

/** What is left out stays as it is. */
export interface VhostChanges {
  readonly description?: string;
  readonly tags?: readonly string[];
  readonly default_queue_type?: string;
  readonly protected_from_deletion?: boolean;
}

/** The named vhost or else all of them, with current definitions. */
export async function openVhosts(broker: Broker, name: string | undefined): Promise<Vhost[]> {
  await broker.system.refresh();
  if (name !== undefined) requireVhost(broker.system, name);
  const vhosts = (name === undefined ? [...broker.vhosts.records.keys()].sort() : [name]).map((one) =>
    broker.vhost(one),
  );
  await mapInBatches(vhosts, VHOSTS_AT_ONCE, (vhost) => vhost.refresh());
  return vhosts;
}

/** A row for each definition of one kind, by vhost and name. */
export async function listInVhosts<Definition extends { readonly name: string }, Row>(
  broker: Broker,
  vhostName: string | undefined,
  kindIn: (definitions: Definitions) => ReadonlyMap<string, Definition>,
  rowOf: (definitions: Definitions, definition: Definition) => Row,
): Promise<Row[]> {
  const rows: Row[] = [];
  for (const { definitions } of await openVhosts(broker, vhostName)) {
    const sorted = await sortedBy(kindIn(definitions).values(), "name");
    await forEachInTurns(sorted, (definition) => rows.push(rowOf(definitions, definition)));
  }
  return rows;
}

function rowOf(name: string, record: VhostRecord): VhostRow {
  const { description = "", tags = [], defaultQueueType = "classic", isProtectedFromDeletion = false } = record;
  return {
    name,
    description,
    tags,
    default_queue_type: defaultQueueType,
    protected_from_deletion: isProtectedFromDeletion,
  };
}

export class VhostSettings {
  constructor(private readonly broker: Broker) {}

  async list(): Promise<VhostRow[]> {
    return (await this.#records()).map(([name, record]) => rowOf(name, record));
  }

  async get(name: string): Promise<VhostRow> {
    return rowOf(name, await this.#record(name));
  }

  /** Says whether the vhost is new. */
  async put(name: string, changes: VhostChanges = {}): Promise<boolean> {
    const { description, tags, default_queue_type: type, protected_from_deletion: isProtectedFromDeletion } = changes;
    checkName("vhost", name);
    const defaultQueueType = type === undefined ? undefined : checkDefaultQueueType(type);
    return this.broker.vhosts.put(name, {
      description,
      tags: tags && splitTags(tags),
      defaultQueueType,
      isProtectedFromDeletion,
    });
  }

  setProtected(name: string, isProtectedFromDeletion: boolean): Promise<void> {
    return this.broker.system.update((draft) =>
      draft.set(VHOSTS, name, { ...requireVhost<VhostRecord>(draft, name), isProtectedFromDeletion }),
    );
  }

  async delete(name: string): Promise<void> {
    await this.broker.system.refresh();
    if (this.broker.vhosts.records.get(name)?.isProtectedFromDeletion) {
      throw new WarrenError("precondition_failed", `vhost '${name}' is protected from deletion`);
    }
    const shutOut = (): Promise<void> =>
      this.broker.system.update((draft) => {
        removeGrants(draft, { vhost: name });
        for (const section of SECTIONS_BY_VHOST) {
          for (const [key, entry] of draft.entries<{ vhost: string }>(section)) {
            if (entry.vhost === name) draft.delete(section, key);
          }
        }
      });
    // Before, so that its clients are closed and an interruption leaves nothing to inherit. After, for latecomers.
    await shutOut();
    await this.broker.vhosts.delete(name);
    await shutOut();
  }

  /** As of the last read. */
  isTracing(name: string): boolean {
    return isTracing(this.broker, name);
  }

  setTracing(name: string, tracing: boolean): Promise<void> {
    return setTracing(this.broker, name, tracing);
  }

  async limits(name: string): Promise<VhostLimits> {
    return (await this.#record(name)).limits ?? {};
  }

  /** Only the vhosts that have limits. */
  async listLimits(): Promise<{ vhost: string; value: VhostLimits }[]> {
    const rows = (await this.#records()).map(([vhost, { limits = {} }]) => ({ vhost, value: limits }));
    return rows.filter(({ value }) => Object.keys(value).length > 0);
  }

  /** Keeps the limits that are not named. */
  setLimits(name: string, limits: unknown): Promise<void> {
    return this.#changeLimits(name, (current) => ({ ...current, ...checkVhostLimits(limits) }));
  }

  replaceLimits(name: string, limits: unknown): Promise<void> {
    return this.#changeLimits(name, () => checkVhostLimits(limits));
  }

  async clearLimits(name: string, limit?: string): Promise<void> {
    if (limit !== undefined) checkVhostLimits({ [limit]: 0 });
    await this.#changeLimits(name, (current) => withoutLimit(current, limit));
  }

  async #records(): Promise<[string, VhostRecord][]> {
    await this.broker.system.refresh();
    return [...this.broker.vhosts.records].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  async #record(name: string): Promise<VhostRecord> {
    await this.broker.system.refresh();
    return requireVhost<VhostRecord>(this.broker.system, name);
  }

  #changeLimits(name: string, change: (current: VhostLimits) => VhostLimits): Promise<void> {
    return this.broker.system.update((draft) => {
      const record = requireVhost<VhostRecord>(draft, name);
      draft.set(VHOSTS, name, { ...record, limits: change(record.limits ?? {}) });
    });
  }
}
