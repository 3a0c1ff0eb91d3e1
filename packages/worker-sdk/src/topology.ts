import { hasCode } from "@warrenmq/base";
import type { QueueDefinition, Vhost } from "@warrenmq/core";
import { encodeTable, type FieldTable } from "@warrenmq/wire";
import type { AnyExchange, Binding } from "./contracts/exchange.js";
import type { AnyQueue } from "./contracts/queue.js";
import type { StatusReporter } from "./status.js";
import { persist } from "./waiting.js";

export interface Route {
  readonly source: string;
  readonly destinationType: "queue" | "exchange";
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

/** An exclusive or auto-delete queue, which can vanish without anybody having asked for that. */
interface Transient {
  readonly queue: AnyQueue;
  incarnation: QueueDefinition;
  readonly routes: Map<string, Route>;
  /** The restoration under way. */
  restoring: Promise<void>;
}

function identityOf(route: Route): string {
  const table = new Map([...route.arguments].sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.stringify([route.source, route.routingKey, encodeTable(table).toString("latin1")]);
}

/** Declares for one connection, and remembers what it takes to bring back its exclusive and auto-delete queues. */
export class Topology {
  private readonly transients = new Map<string, Transient>();
  private readonly autoDeleteExchanges = new Map<string, AnyExchange>();
  private readonly deletions = new Map<string, Promise<unknown>>();
  private readonly closing = new AbortController();

  constructor(
    private readonly vhost: Vhost,
    private readonly connection: string,
    private readonly status: StatusReporter,
    /** This connection has deleted the queue. */
    private readonly onDeleted: (queue: string) => void,
  ) {}

  async declareExchange(exchange: AnyExchange): Promise<void> {
    const { name, type, table, options } = exchange;
    const { durable, autoDelete, internal, alternateExchange } = options;
    if (typeof alternateExchange === "object") await this.declareExchange(alternateExchange);
    await this.vhost.exchanges.declare({ name, type, durable, autoDelete, internal, arguments: table });
    if (autoDelete) this.autoDeleteExchanges.set(name, exchange);
    await this.bindAll("exchange", name, options.bindings);
  }

  async declareQueue(queue: AnyQueue): Promise<void> {
    const { deadLetterQueue, deadLetterExchange, bindings } = queue.options;
    if (typeof deadLetterExchange === "object") await this.declareExchange(deadLetterExchange);
    if (typeof deadLetterQueue === "object") await this.declareQueue(deadLetterQueue);
    if (typeof deadLetterQueue === "string") await this.ensureQueue(deadLetterQueue);
    const incarnation = await this.create(queue);
    const known = this.transients.get(queue.name);
    if (known) known.incarnation = incarnation;
    else if (queue.isExclusive || incarnation.autoDelete) {
      this.transients.set(queue.name, { queue, incarnation, routes: new Map(), restoring: Promise.resolve() });
    }
    await this.bindAll("queue", queue.name, bindings);
  }

  /** Takes an existing queue as it is, whatever its settings. */
  async ensureQueue(name: string): Promise<void> {
    try {
      await this.vhost.queues.check(name, this.connection);
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      await this.vhost.queues.declare({ name });
    }
  }

  async bind(route: Route): Promise<void> {
    await this.vhost.bindings.add(route, this.connection);
    this.transientAt(route)?.routes.set(identityOf(route), route);
  }

  async unbind(route: Route): Promise<void> {
    await this.vhost.bindings.remove(route, this.connection);
    this.transientAt(route)?.routes.delete(identityOf(route));
  }

  deleteQueue(name: string, options: { ifUnused?: boolean; ifEmpty?: boolean }): Promise<number> {
    const deleting = this.vhost.queues.delete(name, options, this.connection).then((count) => {
      this.transients.delete(name);
      this.onDeleted(name);
      return count ?? 0;
    });
    this.deletions.set(name, deleting);
    return deleting.finally(() => this.deletions.delete(name));
  }

  /** A consumer hears of a deletion before its caller does. This lets it wait, to learn whether it was meant. */
  async deletionOf(name: string): Promise<void> {
    await Promise.allSettled([this.deletions.get(name)]);
  }

  async deleteExchange(name: string, options: { ifUnused?: boolean }): Promise<void> {
    await this.vhost.exchanges.delete(name, options);
    this.autoDeleteExchanges.delete(name);
  }

  /** Lets go of an auto-delete queue if it went with its last consumer. */
  forgetIfGone(name: string): void {
    if (!this.vhost.definitions.queues.has(name)) this.transients.delete(name);
  }

  /** Declares and binds the queue again if it is one of this connection's transient ones. */
  async restore(name: string, stale?: QueueDefinition): Promise<void> {
    const transient = this.transients.get(name);
    if (!transient) return;
    const restore = (): Promise<void> => this.redeclare(transient, stale);
    transient.restoring = transient.restoring.then(restore, restore);
    await transient.restoring;
  }

  /** The exclusive queues are gone, or are about to be. */
  onSessionLost(): void {
    for (const [name, { queue, incarnation }] of this.transients) {
      if (!queue.isExclusive) continue;
      void persist(
        () => this.restore(name, incarnation),
        this.closing.signal,
        (error) => this.status.report({ type: "recovery_delayed", queue: name, error }),
      );
    }
  }

  /** Deletes the exclusive queues. */
  async close(): Promise<void> {
    this.closing.abort();
    const exclusive = [...this.transients.values()].filter(({ queue }) => queue.isExclusive);
    this.transients.clear();
    await Promise.all(exclusive.map(({ incarnation }) => this.vhost.queues.destroy(incarnation)));
  }

  private async redeclare(transient: Transient, stale: QueueDefinition | undefined): Promise<void> {
    const { queue, routes } = transient;
    if (stale) await this.vhost.queues.destroy(stale);
    if (this.transients.get(queue.name) !== transient) return;
    const incarnation = await this.create(queue);
    for (const [identity, route] of routes) {
      const source = this.autoDeleteExchanges.get(route.source);
      if (source) await this.declareExchange(source);
      // An exchange that was deleted on purpose took its bindings along.
      if (this.vhost.definitions.exchanges.has(route.source)) await this.vhost.bindings.add(route, this.connection);
      else routes.delete(identity);
    }
    const isNew = incarnation.id !== transient.incarnation.id;
    transient.incarnation = incarnation;
    if (isNew) this.status.report({ type: "queue_restored", queue: queue.name });
  }

  private async create({ name, isExclusive, table, options }: AnyQueue): Promise<QueueDefinition> {
    const { durable, autoDelete } = options;
    const declaration = { name, durable, autoDelete, exclusive: isExclusive, arguments: table };
    return (await this.vhost.queues.declare(declaration, this.connection)).definition;
  }

  private async bindAll(
    destinationType: Route["destinationType"],
    destination: string,
    bindings: readonly Binding[] = [],
  ): Promise<void> {
    await Promise.all(
      Array.from(new Set(bindings.map(({ source }) => source)), (source) => this.declareExchange(source)),
    );
    await Promise.all(
      bindings.map(({ source, routingKey, table }) =>
        this.bind({ source: source.name, destinationType, destination, routingKey, arguments: table }),
      ),
    );
  }

  private transientAt({ destinationType, destination }: Route): Transient | undefined {
    return destinationType === "queue" ? this.transients.get(destination) : undefined;
  }
}
