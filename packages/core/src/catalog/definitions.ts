import { describeResource, WarrenError } from "@warrenmq/base";
import type {
  Binding,
  Destination,
  ExchangeDefinition,
  Policy,
  QueueDefinition,
  QueueSettings,
} from "../model/definitions.js";
import { Router } from "../routing/router.js";
import { alternateOf } from "../rules/exchange-arguments.js";
import { effectivePolicy, policyFor } from "../rules/policies.js";
import { queueSettings, queueTypeOf } from "../rules/queue-arguments.js";
import type { Catalog } from "./catalog.js";
import type { Draft } from "./draft.js";
import {
  BINDINGS,
  type BindingRecord,
  EXCHANGES,
  type ExchangeRecord,
  fromRecord,
  OPERATOR_POLICIES,
  POLICIES,
  QUEUES,
  type QueueRecord,
  VHOST,
} from "./records.js";

/** One end of a binding. */
export type End = `${"source" | "queue" | "exchange"}:${string}`;

function endsOf(binding: BindingRecord): End[] {
  return [`source:${binding.source}`, `${binding.destinationType}:${binding.destination}`];
}

/** Adds the binding to the draft, or with `isPresent` false takes it out. */
export function stageBinding(draft: Draft, key: string, binding: BindingRecord, isPresent: boolean): void {
  for (const end of endsOf(binding)) draft.touchGroup(end);
  draft.set(BINDINGS, key, isPresent ? binding : undefined);
}

/** A vhost's catalog, decoded and compiled for routing. It follows the catalog's copy change by change. */
export class Definitions {
  readonly exchanges = new Map<string, ExchangeDefinition>();
  readonly queues = new Map<string, QueueDefinition>();
  readonly policies: ReadonlyMap<string, Policy>;
  readonly operatorPolicies: ReadonlyMap<string, Policy>;
  readonly router = new Router();
  private readonly destinations = new Map<string, Destination>();
  private readonly alternates = new Map<string, string | undefined>();
  private readonly bindingKeysByEnd = new Map<End, Set<string>>();

  constructor(
    readonly vhost: string,
    readonly catalog: Catalog,
  ) {
    this.policies = catalog.section<Policy>(POLICIES);
    this.operatorPolicies = catalog.section<Policy>(OPERATOR_POLICIES);
    catalog.onChange((section, key, value, previous) => {
      if (section === EXCHANGES) this.onExchange(key, value as ExchangeRecord | undefined);
      else if (section === QUEUES) this.onQueue(key, value as QueueRecord | undefined);
      else if (section === BINDINGS) this.onBinding(key, value as BindingRecord, previous as BindingRecord);
      else if (section === POLICIES || section === OPERATOR_POLICIES) this.onPolicy();
    });
  }

  get exists(): boolean {
    return this.catalog.get(VHOST, "exists") !== undefined;
  }

  /** Without the implicit ones of the default exchange. */
  bindings(): Binding[] {
    return [...this.eachBinding()];
  }

  /** As `bindings`, decoded one at a time. Later changes do not show. */
  *eachBinding(): Generator<Binding> {
    for (const record of [...this.catalog.section<BindingRecord>(BINDINGS).values()]) yield fromRecord<Binding>(record);
  }

  policyOfQueue(queue: Omit<QueueDefinition, "id">): Policy | undefined {
    return policyFor(this.policies.values(), queue.name, queueTypeOf(queue));
  }

  operatorPolicyOfQueue(queue: Omit<QueueDefinition, "id">): Policy | undefined {
    return policyFor(this.operatorPolicies.values(), queue.name, queueTypeOf(queue));
  }

  policyOfExchange(exchange: ExchangeDefinition): Policy | undefined {
    return policyFor(this.policies.values(), exchange.name, "exchange");
  }

  settingsOf(queue: Omit<QueueDefinition, "id">): QueueSettings {
    return queueSettings(queue, effectivePolicy(this.policyOfQueue(queue), this.operatorPolicyOfQueue(queue)));
  }

  /** The same object for as long as the queue and the policies stay the same. */
  destination(name: string): Destination | undefined {
    let destination = this.destinations.get(name);
    const queue = destination ? undefined : this.queues.get(name);
    if (queue) {
      const { maxPriority = 0, overflow = "drop-head", dedupWindowMs } = this.settingsOf(queue);
      // A queue that turns messages away keeps the ones that came first.
      destination = { id: queue.id, topPriority: overflow === "drop-head" && !dedupWindowMs ? maxPriority : 0 };
      this.destinations.set(name, destination);
    }
    return destination;
  }

  /** Calls `route` with definitions that have every change which returned before this was called. */
  async routeAfresh<Route>(
    route: () => Route[],
    leadsNowhere: (route: Route) => boolean,
    timeoutMs?: number,
  ): Promise<Route[]> {
    await this.catalog.catchUp(timeoutMs);
    const routes = route();
    if (!this.catalog.canBeMisled || !routes.some(leadsNowhere)) return routes;
    // A message that goes nowhere causes no write, so nothing else would expose a replaced primary.
    await this.catalog.catchUpSurely(timeoutMs);
    return route();
  }

  /** The draft's bindings with that end, by key. */
  *bindingsAt(draft: Draft, end: End): Generator<[string, BindingRecord]> {
    draft.readGroup(end);
    const committed = this.bindingKeysByEnd.get(end);
    for (const key of committed ?? []) {
      const binding = draft.get<BindingRecord>(BINDINGS, key);
      if (binding) yield [key, binding];
    }
    for (const [key, binding] of draft.staged<BindingRecord>(BINDINGS)) {
      if (!committed?.has(key) && endsOf(binding).includes(end)) yield [key, binding];
    }
  }

  /** Changes the definitions, unless the vhost is gone. */
  update<Result>(edit: (draft: Draft) => Result): Promise<Result> {
    return this.catalog.update((draft) => {
      if (draft.get(VHOST, "exists") === undefined) throw this.missingVhost();
      return edit(draft);
    });
  }

  missingVhost(): WarrenError {
    return new WarrenError("not_found", `vhost ${this.vhost} not found`);
  }

  describe(kind: "queue" | "exchange", name: string): string {
    return describeResource(kind, name, this.vhost);
  }

  missing(kind: "queue" | "exchange", name: string): WarrenError {
    return new WarrenError("not_found", `no ${this.describe(kind, name)}`);
  }

  /** Worked out when first needed, so that a new policy is not matched against every exchange at once. */
  private alternateOf(exchange: ExchangeDefinition): string | undefined {
    const { alternates } = this;
    if (!alternates.has(exchange.name)) {
      alternates.set(exchange.name, alternateOf(exchange, this.policyOfExchange(exchange)));
    }
    return alternates.get(exchange.name);
  }

  private onExchange(name: string, record: ExchangeRecord | undefined): void {
    this.alternates.delete(name);
    if (record) {
      const exchange = fromRecord<ExchangeDefinition>(record);
      this.exchanges.set(name, exchange);
      this.router.setExchange(exchange, () => this.alternateOf(exchange));
    } else {
      this.exchanges.delete(name);
      this.router.removeExchange(name);
    }
  }

  private onPolicy(): void {
    this.destinations.clear();
    this.alternates.clear();
  }

  private onQueue(name: string, record: QueueRecord | undefined): void {
    this.destinations.delete(name);
    if (record) this.queues.set(name, fromRecord<QueueDefinition>(record));
    else this.queues.delete(name);
  }

  private onBinding(key: string, record: BindingRecord | undefined, previous: BindingRecord | undefined): void {
    if (record) {
      this.router.addBinding(fromRecord<Binding>(record));
      for (const end of endsOf(record)) {
        this.bindingKeysByEnd.set(end, (this.bindingKeysByEnd.get(end) ?? new Set<string>()).add(key));
      }
    } else if (previous) {
      this.router.removeBinding(fromRecord<Binding>(previous));
      for (const end of endsOf(previous)) {
        const keys = this.bindingKeysByEnd.get(end);
        if (keys?.delete(key) && keys.size === 0) this.bindingKeysByEnd.delete(end);
      }
    }
  }
}
