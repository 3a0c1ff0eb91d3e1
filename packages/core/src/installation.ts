// What is stored once for a whole installation: the format, the partitions and the durability setting.

import { WarrenError } from "@warrenmq/base";
import type { Durability } from "@warrenmq/redis";
import type { Catalog } from "./catalog/catalog.js";
import { choosePartitionTags } from "./keys.js";

const FORMAT_VERSION = 1;
const PARTITION_COUNT = 64;
const SETTINGS = "settings";

export interface Layout {
  readonly format: number;
  readonly partitionTags: readonly string[];
}

/** Undefined on a Redis that Warren has not used. */
export function readLayout(system: Catalog): Layout | undefined {
  const layout = system.get<Layout>(SETTINGS, "layout");
  if (layout && layout.format > FORMAT_VERSION) {
    const detail = `Redis holds Warren data in format ${layout.format}, and this version reads up to ${FORMAT_VERSION}`;
    throw new WarrenError("newer_format", `${detail}. Upgrade this process.`);
  }
  return layout;
}

/** Every process makes the same one, so it does not matter which of them stores it. */
export function newLayout(): Layout {
  return { format: FORMAT_VERSION, partitionTags: choosePartitionTags(PARTITION_COUNT) };
}

export function storeLayout(system: Catalog, layout: Layout): Promise<void> {
  return system.update((draft) => {
    if (!draft.get(SETTINGS, "layout")) draft.set(SETTINGS, "layout", layout);
  });
}

export function readDurability(system: Catalog): Durability {
  const stored = system.get<Durability>(SETTINGS, "durability");
  return { strict: true, minReplicas: undefined, ...stored };
}

export function storeDurability(system: Catalog, durability: Durability): Promise<void> {
  return system.update((draft) => draft.set(SETTINGS, "durability", durability));
}
