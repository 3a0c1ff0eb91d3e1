import { WarrenError } from "@warrenmq/base";
import type { Catalog } from "@warrenmq/core";
import { checkName, invalid } from "./checks.js";
import { sortedBy } from "./records.js";
import type { GlobalParameterRow } from "./rows.js";

/** By name: a `GlobalParameterRow`. */
const GLOBAL_PARAMETERS = "global-parameters";
const CLUSTER_NAME = "cluster_name";
/** Every process holds a copy of them all. */
const MAX_VALUE_LENGTH = 64 * 1024;

export function checkGlobalParameter({ name, value }: GlobalParameterRow): void {
  checkName("parameter", name);
  if (value === undefined) throw invalid("'value' is missing");
  if (JSON.stringify(value).length > MAX_VALUE_LENGTH) {
    throw invalid(`a parameter's value may have ${MAX_VALUE_LENGTH} characters at most`);
  }
  if (name !== CLUSTER_NAME) return;
  if (typeof value !== "string") throw invalid("the cluster name must be a string");
  checkName("cluster", value);
}

/** As of the catalog's last refresh. */
export function clusterNameIn(system: Catalog): string {
  return String(system.get<GlobalParameterRow>(GLOBAL_PARAMETERS, CLUSTER_NAME)?.value ?? "warren");
}

/** Values that operators and their tools keep with the installation. Warren itself reads only the cluster's name and tags. */
export class GlobalParameters {
  constructor(private readonly system: Catalog) {}

  async list(): Promise<GlobalParameterRow[]> {
    await this.system.refresh();
    return sortedBy(this.system.section<GlobalParameterRow>(GLOBAL_PARAMETERS).values(), "name");
  }

  async find(name: string): Promise<GlobalParameterRow | undefined> {
    await this.system.refresh();
    return this.system.get(GLOBAL_PARAMETERS, name);
  }

  /** Says whether the parameter is new. */
  async set({ name, value }: GlobalParameterRow): Promise<boolean> {
    checkGlobalParameter({ name, value });
    return this.system.update((draft) => {
      const isNew = !draft.get(GLOBAL_PARAMETERS, name);
      draft.set(GLOBAL_PARAMETERS, name, { name, value });
      return isNew;
    });
  }

  clear(name: string): Promise<void> {
    return this.system.update((draft) => {
      if (!draft.get(GLOBAL_PARAMETERS, name)) throw new WarrenError("not_found", `no global parameter '${name}'`);
      draft.delete(GLOBAL_PARAMETERS, name);
    });
  }

  async clusterName(): Promise<string> {
    await this.system.refresh();
    return clusterNameIn(this.system);
  }

  async setClusterName(value: string): Promise<void> {
    await this.set({ name: CLUSTER_NAME, value });
  }
}
