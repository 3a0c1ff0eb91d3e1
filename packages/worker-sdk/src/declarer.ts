import { encodeTable } from "@warrenmq/wire";
import type { AnyExchange, Binding } from "./contracts/exchange.js";
import type { AnyQueue } from "./contracts/queue.js";
import type { StatusReporter } from "./status.js";
import type { DeclaredBinding, Transport } from "./transport.js";
import { persist } from "./waiting.js";

/** An exclusive or auto-delete queue, which can vanish without anybody having asked for that. */
interface TransientQueue {
  readonly queue: AnyQueue;
  readonly bindings: Map<string, DeclaredBinding>;
  /** It has been made anew, and that is not reported yet. */
  isNew: boolean;
  /** The restoration under way. */
  restoring: Promise<void>;
}

function identityOf(binding: DeclaredBinding): string {
  const table = new Map([...binding.arguments].sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.stringify([binding.source, binding.routingKey, encodeTable(table).toString("latin1")]);
}

/** Declares for one connection, and remembers what it takes to bring back its exclusive and auto-delete queues. */
export class Declarer {
  private readonly transients = new Map<string, TransientQueue>();
  private readonly autoDeleteExchanges = new Map<string, AnyExchange>();
  private readonly deletions = new Map<string, Promise<unknown>>();
  private readonly closing = new AbortController();

  constructor(
    private readonly transport: Transport,
    private readonly status: StatusReporter,
    /** This connection has deleted the queue. */
    private readonly onDeleted: (queue: string) => void,
  ) {}

  async declareExchange(exchange: AnyExchange): Promise<void> {
    const { name, type, table, options } = exchange;
    const { durable, autoDelete, internal, alternateExchange } = options;
    if (typeof alternateExchange === "object") await this.declareExchange(alternateExchange);
    await this.transport.declareExchange({ name, type, durable, autoDelete, internal, arguments: table });
    if (autoDelete) this.autoDeleteExchanges.set(name, exchange);
    await this.bindAll("exchange", name, options.bindings);
  }

  async declareQueue(queue: AnyQueue): Promise<void> {
    const { deadLetterQueue, deadLetterExchange, bindings, autoDelete } = queue.options;
    if (typeof deadLetterExchange === "object") await this.declareExchange(deadLetterExchange);
    if (typeof deadLetterQueue === "object") await this.declareQueue(deadLetterQueue);
    if (typeof deadLetterQueue === "string") await this.ensureQueue(deadLetterQueue);
    await this.create(queue);
    if ((queue.isExclusive || autoDelete) && !this.transients.has(queue.name)) {
      this.transients.set(queue.name, { queue, bindings: new Map(), isNew: false, restoring: Promise.resolve() });
    }
    await this.bindAll("queue", queue.name, bindings);
  }

  /** Takes an existing queue as it is, whatever its settings. */
  async ensureQueue(name: string): Promise<void> {
    if (!(await this.transport.exists("queue", name))) await this.transport.declareQueue({ name });
  }

  async bind(binding: DeclaredBinding): Promise<void> {
    await this.transport.bind(binding);
    this.transientAt(binding)?.bindings.set(identityOf(binding), binding);
  }

  async unbind(binding: DeclaredBinding): Promise<void> {
    await this.transport.unbind(binding);
    this.transientAt(binding)?.bindings.delete(identityOf(binding));
  }

  deleteQueue(name: string, options: { ifUnused?: boolean; ifEmpty?: boolean }): Promise<number> {
    const deleting = this.transport.deleteQueue(name, options).then((count) => {
      this.transients.delete(name);
      this.onDeleted(name);
      return count;
    });
    this.deletions.set(name, deleting);
    return deleting.finally(() => this.deletions.delete(name));
  }

  /** A consumer hears of a deletion before its caller does. This lets it wait, to learn whether it was meant. */
  async deletionOf(name: string): Promise<void> {
    await Promise.allSettled([this.deletions.get(name)]);
  }

  async deleteExchange(name: string, options: { ifUnused?: boolean }): Promise<void> {
    await this.transport.deleteExchange(name, options);
    this.autoDeleteExchanges.delete(name);
  }

  /** Lets go of an auto-delete queue if it went with its last consumer. */
  async forgetIfGone(name: string): Promise<void> {
    const isAutoDelete = this.transients.get(name)?.queue.options.autoDelete;
    if (isAutoDelete && !(await this.transport.exists("queue", name))) this.transients.delete(name);
  }

  /** Declares and binds the queue again if it is one of this connection's transient ones. */
  async restore(name: string): Promise<void> {
    const transient = this.transients.get(name);
    if (!transient) return;
    const restore = (): Promise<void> => this.redeclare(transient);
    transient.restoring = transient.restoring.then(restore, restore);
    await transient.restoring;
  }

  /** The exclusive queues are gone, or are about to be. */
  onSessionLost(): void {
    for (const [name, { queue }] of this.transients) {
      if (!queue.isExclusive) continue;
      void persist(
        () => this.restore(name),
        this.closing.signal,
        (error) => this.status.report({ type: "recovery_delayed", queue: name, error }),
      );
    }
  }

  close(): void {
    this.closing.abort();
    this.transients.clear();
  }

  private async redeclare(transient: TransientQueue): Promise<void> {
    const { queue, bindings } = transient;
    if (this.transients.get(queue.name) !== transient) return;
    if (await this.create(queue)) transient.isNew = true;
    for (const [identity, binding] of bindings) {
      const source = this.autoDeleteExchanges.get(binding.source);
      if (source) await this.declareExchange(source);
      // An exchange that was deleted on purpose took its bindings along.
      if (await this.transport.exists("exchange", binding.source)) await this.transport.bind(binding);
      else bindings.delete(identity);
    }
    if (transient.isNew) this.status.report({ type: "queue_restored", queue: queue.name });
    transient.isNew = false;
  }

  private create({ name, isExclusive, table, options: { durable, autoDelete } }: AnyQueue): Promise<boolean> {
    return this.transport.declareQueue({ name, durable, autoDelete, exclusive: isExclusive, arguments: table });
  }

  private async bindAll(
    destinationType: DeclaredBinding["destinationType"],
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

  private transientAt({ destinationType, destination }: DeclaredBinding): TransientQueue | undefined {
    return destinationType === "queue" ? this.transients.get(destination) : undefined;
  }
}
