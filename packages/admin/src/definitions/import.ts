import { mapInBatches, WarrenError } from "@warrenmq/base";
import type { Broker, Vhost } from "@warrenmq/core";
import { GlobalParameters } from "../global-parameters.js";
import { hashPassword } from "../passwords.js";
import { putPermission, putTopicPermission } from "../permissions.js";
import { putUser } from "../users.js";
import { VhostSettings } from "../vhosts.js";
import { checkConflicts } from "./conflicts.js";
import { type Definitions, type Placed, readDefinitions } from "./read.js";

const ENTRIES_AT_ONCE = 500;
const CHARACTERS_AT_ONCE = 100_000;

export interface ImportOptions {
  /** Check everything and change nothing. */
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

export interface ImportReport {
  /** How many of each kind the file defines, those that existed already included. */
  readonly counts: Readonly<Record<string, number>>;
  /** What Warren cannot honour. */
  readonly warnings: readonly string[];
}

/** A batch becomes one write to the catalog, which every process then applies in one go. */
async function inBatches<T>(
  items: readonly T[],
  act: (item: T) => Promise<unknown>,
  signal: AbortSignal | undefined,
  sizeOf: (item: T) => number,
): Promise<void> {
  for (let end = 0; end < items.length; ) {
    if (signal?.aborted)
      throw new WarrenError("outcome_unknown", "The import was interrupted. Run it again to finish.");
    const start = end;
    for (let size = 0; end < items.length && end - start < ENTRIES_AT_ONCE && size < CHARACTERS_AT_ONCE; end++) {
      size += sizeOf(items[end] as T);
    }
    await mapInBatches(items.slice(start, end), ENTRIES_AT_ONCE, act);
  }
}

const jsonLength = (value: object): number => JSON.stringify(value).length;

async function apply(broker: Broker, file: Definitions, signal?: AbortSignal): Promise<void> {
  const settings = new VhostSettings(broker);
  const inVhosts = <T>(entries: Placed<T>[], act: (vhost: Vhost, value: T) => Promise<unknown>): Promise<void> =>
    inBatches(
      entries,
      ({ vhost, value }) => act(broker.vhost(vhost), value),
      signal,
      ({ size }) => size,
    );

  await inBatches(file.vhosts, (vhost) => settings.put(vhost.name, vhost), signal, jsonLength);
  await inBatches(file.globalParameters, (row) => new GlobalParameters(broker.system).set(row), signal, jsonLength);
  await inVhosts(file.limits, (vhost, limits) => settings.replaceLimits(vhost.name, limits));
  // Policies go first, so that no new queue is ever without its own.
  await inVhosts(file.policies, (vhost, policy) => vhost.policies.set(policy));
  await inVhosts(file.operatorPolicies, (vhost, policy) => vhost.operatorPolicies.set(policy));
  await inVhosts(file.exchanges, (vhost, exchange) => vhost.exchanges.declare(exchange));
  await inVhosts(file.queues, (vhost, queue) => vhost.queues.declare(queue));
  await inVhosts(file.bindings, (vhost, binding) => vhost.bindings.add(binding));

  // Users come last, and topic restrictions before the permissions that they restrict.
  const putImported = async ({ name, secret, tags, limits }: Definitions["users"][number]): Promise<unknown> => {
    const hash = typeof secret === "string" ? await hashPassword(secret) : secret;
    return broker.system.update((draft) => putUser(draft, name, { ...hash, tags, limits }));
  };
  await inBatches(file.users, putImported, signal, jsonLength);
  await inVhosts(file.topicPermissions, (_, row) => broker.system.update((draft) => putTopicPermission(draft, row)));
  await inVhosts(file.permissions, (_, row) => broker.system.update((draft) => putPermission(draft, row)));
}

/** Adds and updates, and never deletes. The whole document is checked before the first change. */
export async function importDefinitions(
  broker: Broker,
  document: unknown,
  onlyVhost: string | undefined,
  { dryRun, signal }: ImportOptions,
): Promise<ImportReport> {
  if (onlyVhost !== undefined) await broker.vhosts.open(onlyVhost);
  const file = await checkConflicts(broker, await readDefinitions(document, onlyVhost));
  if (!dryRun) await apply(broker, file, signal);
  const { warnings, isExport: _, ...kinds } = file;
  const counts = Object.entries(kinds).map(([kind, all]) => [
    kind.replace(/[A-Z]/, (letter) => `_${letter.toLowerCase()}`),
    all.length,
  ]);
  return { counts: Object.fromEntries(counts), warnings };
}
