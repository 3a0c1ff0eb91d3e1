// Takes definitions out of a draft, with all that cannot outlive them.

import { type Definitions, type End, stageBinding } from "../catalog/definitions.js";
import type { Draft } from "../catalog/draft.js";
import { type BindingRecord, EXCHANGES, type ExchangeRecord, QUEUES, type QueueRecord } from "../catalog/records.js";

/** Keeps a commit's script short. */
const BINDINGS_PER_COMMIT = 500;

export function hasBindings(definitions: Definitions, draft: Draft, exchange: string): boolean {
  return !definitions.bindingsAt(draft, `source:${exchange}`).next().done;
}

/** An auto-delete exchange goes with its last binding. */
export function removeBindings(definitions: Definitions, draft: Draft, bindings: [string, BindingRecord][]): void {
  for (const [key, binding] of bindings) stageBinding(draft, key, binding, false);
  for (const source of new Set(bindings.map(([, binding]) => binding.source))) {
    if (draft.get<ExchangeRecord>(EXCHANGES, source)?.autoDelete && !hasBindings(definitions, draft, source)) {
      removeExchange(definitions, draft, source);
    }
  }
}

function removeBindingsAt(definitions: Definitions, draft: Draft, end: End): void {
  removeBindings(definitions, draft, [...definitions.bindingsAt(draft, end)]);
}

/** In one commit however many bindings it has, or a message could be confirmed for only some of their queues. */
export function removeExchange(definitions: Definitions, draft: Draft, name: string): void {
  draft.delete(EXCHANGES, name);
  removeBindingsAt(definitions, draft, `source:${name}`);
  removeBindingsAt(definitions, draft, `exchange:${name}`);
}

/**
 * For a queue whose state is gone. Says whether its definition is too: if not, it has fewer bindings, and another
 * commit must go on. Leaves a later queue of the same name alone.
 */
export function removeQueue(definitions: Definitions, draft: Draft, queue: { id: string; name: string }): boolean {
  if (draft.get<QueueRecord>(QUEUES, queue.name)?.id !== queue.id) return true;
  const page: [string, BindingRecord][] = [];
  for (const binding of definitions.bindingsAt(draft, `queue:${queue.name}`)) {
    if (page.push(binding) === BINDINGS_PER_COMMIT) break;
  }
  const isLast = page.length < BINDINGS_PER_COMMIT;
  if (isLast) draft.delete(QUEUES, queue.name);
  removeBindings(definitions, draft, page);
  return isLast;
}
