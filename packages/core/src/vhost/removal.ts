// Takes definitions out of a draft, with all that cannot outlive them.
import type { Draft } from "../catalog/draft.js";
import { type Definitions, type End, stageBinding } from "./definitions.js";
import { type BindingRecord, EXCHANGES, type ExchangeRecord, QUEUES, type QueueRecord } from "./records.js";

/** Keeps each commit's script short. */
const BINDINGS_PER_COMMIT = 500;

export function hasBindings(definitions: Definitions, draft: Draft, exchange: string): boolean {
  return !definitions.bindingsAt(draft, `source:${exchange}`).next().done;
}

/** An auto-delete exchange goes with its last binding. */
export function removeBindings(definitions: Definitions, draft: Draft, bindings: [string, BindingRecord][]): void {
  for (const [key, binding] of bindings) stageBinding(draft, key, binding, false);
  for (const source of new Set(bindings.map(([, binding]) => binding.source))) {
    if (draft.get<ExchangeRecord>(EXCHANGES, source)?.autoDelete && !hasBindings(definitions, draft, source)) {
      removeAtOnce(definitions, draft, source);
    }
  }
}

function removeBindingsAt(definitions: Definitions, draft: Draft, end: End): void {
  removeBindings(definitions, draft, [...definitions.bindingsAt(draft, end)]);
}

/** If the end has more bindings than one commit should remove, removes that many and returns true. */
function thinOut(definitions: Definitions, draft: Draft, end: End): boolean {
  const page: [string, BindingRecord][] = [];
  for (const binding of definitions.bindingsAt(draft, end)) {
    if (page.length === BINDINGS_PER_COMMIT) {
      removeBindings(definitions, draft, page);
      return true;
    }
    page.push(binding);
  }
  return false;
}

function endsOfExchange(name: string): End[] {
  return [`source:${name}`, `exchange:${name}`];
}

function removeAtOnce(definitions: Definitions, draft: Draft, exchange: string): void {
  draft.delete(EXCHANGES, exchange);
  for (const end of endsOfExchange(exchange)) removeBindingsAt(definitions, draft, end);
}

/** Says whether it is gone. If not, it has fewer bindings, and the next commit must go on. */
export function removeExchange(definitions: Definitions, draft: Draft, name: string): boolean {
  if (endsOfExchange(name).some((end) => thinOut(definitions, draft, end))) return false;
  removeAtOnce(definitions, draft, name);
  return true;
}

/** As `removeExchange`. Leaves a later queue of the same name alone. */
export function removeQueue(definitions: Definitions, draft: Draft, queue: { id: string; name: string }): boolean {
  if (draft.get<QueueRecord>(QUEUES, queue.name)?.id !== queue.id) return true;
  if (thinOut(definitions, draft, `queue:${queue.name}`)) return false;
  draft.delete(QUEUES, queue.name);
  removeBindingsAt(definitions, draft, `queue:${queue.name}`);
  return true;
}
