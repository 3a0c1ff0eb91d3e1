import { forEachInTurns, mapInBatches, mapInTurns, WarrenError } from "@warrenmq/base";
import type { LostMessages } from "@warrenmq/core";
import {
  alternateOf,
  type Binding,
  type Broker,
  EncodedMessage,
  type Trace,
  traceRoute,
  type Vhost,
} from "@warrenmq/core";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { checkName } from "./checks.js";
import { propertiesFromJson } from "./json.js";
import { sortedBy } from "./records.js";
import type { Arguments, BindingRow, ConsumerRow, ExchangeRow, QueueDefinitionRow, QueueRow } from "./rows.js";
import {
  bindingRow,
  consumerRow,
  exchangeRow,
  implicitBindingRow,
  queueDefinitionRow,
  queueRow,
} from "./topology-rows.js";
import { listInVhosts, openVhosts } from "./vhosts.js";

const QUEUES_AT_ONCE = 2500;

type QueueInput = Pick<QueueDefinitionRow, "vhost" | "name" | "durable" | "auto_delete" | "arguments">;
type ExchangeInput = QueueInput & Pick<ExchangeRow, "type" | "internal">;

export interface RouteTrace {
  readonly queues: string[];
  readonly bindings: BindingRow[];
  readonly alternates: Trace["alternates"];
}

function bindingOf(row: BindingRow): Binding {
  const { source, destination, destination_type: destinationType, routing_key: routingKey } = row;
  return { source, destination, destinationType, routingKey, arguments: tableFromPlain(row.arguments) };
}

function declarationOf(row: QueueInput) {
  return {
    name: row.name,
    durable: row.durable,
    autoDelete: row.auto_delete,
    arguments: tableFromPlain(row.arguments),
  };
}

/** Queues, exchanges, bindings and consumers as rows. A listing without a vhost covers all of them. */
export class Topology {
  constructor(private readonly broker: Broker) {}

  exchanges(vhost?: string): Promise<ExchangeRow[]> {
    return listInVhosts(this.broker, vhost, ({ exchanges }) => exchanges, exchangeRow);
  }

  async exchange(vhost: string, name: string): Promise<ExchangeRow> {
    const { definitions } = await this.#current(vhost);
    const exchange = definitions.exchanges.get(name);
    if (!exchange) throw definitions.missing("exchange", name);
    return exchangeRow(definitions, exchange);
  }

  async bindings(vhost?: string): Promise<BindingRow[]> {
    const rows: BindingRow[] = [];
    for (const { name, definitions } of await openVhosts(this.broker, vhost)) {
      await forEachInTurns([...definitions.queues.keys()], (queue) => rows.push(implicitBindingRow(name, queue)));
      await forEachInTurns(definitions.eachBinding(), (binding) => rows.push(bindingRow(name, binding)));
    }
    return sortedBy(rows, "vhost", "source", "destination", "routing_key");
  }

  queueDefinitions(vhost?: string): Promise<QueueDefinitionRow[]> {
    return listInVhosts(this.broker, vhost, ({ queues }) => queues, queueDefinitionRow);
  }

  /** Adds exact, current counts to rows from `queueDefinitions`. A queue that has gone meanwhile is left out. */
  async withCounts(rows: readonly QueueDefinitionRow[]): Promise<QueueRow[]> {
    const counts = await mapInBatches(rows, QUEUES_AT_ONCE, (row) => {
      const { definitions, contents } = this.broker.vhost(row.vhost);
      const queue = definitions.queues.get(row.name);
      return queue && contents.statistics(queue);
    });
    return mapInTurns(rows.entries(), ([index, row]) => counts[index] && queueRow(row, counts[index]));
  }

  async queues(vhost?: string): Promise<QueueRow[]> {
    return this.withCounts(await this.queueDefinitions(vhost));
  }

  async queue(vhost: string, name: string): Promise<QueueRow> {
    const { definitions } = await this.#current(vhost);
    const queue = definitions.queues.get(name);
    const [row] = await this.withCounts(queue ? [queueDefinitionRow(definitions, queue)] : []);
    if (!row) throw definitions.missing("queue", name);
    return row;
  }

  async consumers(vhost?: string, queueName?: string): Promise<ConsumerRow[]> {
    const queues = (await openVhosts(this.broker, vhost)).flatMap((owner) =>
      [...owner.definitions.queues.values()]
        .filter(({ name }) => name === (queueName ?? name))
        .map((queue) => ({ owner, queue, vhost: owner.name, name: queue.name })),
    );
    const lists = await mapInBatches(
      await sortedBy(queues, "vhost", "name"),
      QUEUES_AT_ONCE,
      async ({ owner, queue }) =>
        mapInTurns(await owner.contents.consumers(queue), (consumer) =>
          consumerRow(owner.definitions, queue, consumer),
        ),
    );
    return lists.flat();
  }

  /** Where a message would go, and by which way. Nothing is published. `json` holds its properties. */
  async trace(vhostName: string, exchange: string, routingKey: string, json: Arguments = {}): Promise<RouteTrace> {
    const vhost = await this.broker.vhosts.open(vhostName);
    const properties = encodeProperties(propertiesFromJson(json));
    const message = { exchange, routingKey, properties, body: Buffer.alloc(0) };
    const queues = await vhost.route(message);
    if (exchange === "") {
      return { queues, bindings: queues.map((queue) => implicitBindingRow(vhostName, queue)), alternates: [] };
    }
    const { definitions } = vhost;
    const bySource = new Map<string, Binding[]>();
    await forEachInTurns(definitions.eachBinding(), (binding) => {
      if (!bySource.get(binding.source)?.push(binding)) bySource.set(binding.source, [binding]);
    });
    const find = (name: string) => {
      const definition = definitions.exchanges.get(name);
      if (!definition) return undefined;
      const alternate = alternateOf(definition, definitions.policyOfExchange(definition));
      return { definition, alternate, bindings: bySource.get(name) ?? [] };
    };
    const { bindings, alternates } = await traceRoute(find, exchange, routingKey, new EncodedMessage(message));
    return { queues, alternates, bindings: await mapInTurns(bindings, (binding) => bindingRow(vhostName, binding)) };
  }

  /** This and the next two say whether the thing is new. */
  async declareQueue(row: QueueInput): Promise<boolean> {
    checkName("queue", row.name);
    return (await (await this.broker.vhosts.open(row.vhost)).queues.declare(declarationOf(row))).isNew;
  }

  async declareExchange(row: ExchangeInput): Promise<boolean> {
    const { exchanges } = await this.broker.vhosts.open(row.vhost);
    return exchanges.declare({ ...declarationOf(row), type: row.type, internal: row.internal });
  }

  async bind(row: BindingRow): Promise<boolean> {
    return (await this.broker.vhosts.open(row.vhost)).bindings.add(bindingOf(row));
  }

  async unbind(row: BindingRow): Promise<void> {
    const { bindings, definitions } = await this.broker.vhosts.open(row.vhost);
    if (await bindings.remove(bindingOf(row))) return;
    // JSON cannot tell 1.0 from 1, nor a timestamp from a number, so a listed row may not spell its binding exactly.
    const wanted = JSON.stringify(bindingRow(row.vhost, bindingOf(row)));
    const [listed] = await mapInTurns(definitions.eachBinding(), (binding) =>
      JSON.stringify(bindingRow(row.vhost, binding)) === wanted ? binding : undefined,
    );
    if (listed && (await bindings.remove(listed))) return;
    const destination = definitions.describe(row.destination_type, row.destination);
    throw new WarrenError("not_found", `no such binding from exchange '${row.source}' to ${destination}`);
  }

  /** Says what went with it. Any message at all stands in the way of `ifEmpty`. */
  async deleteQueue(
    vhost: string,
    name: string,
    only: { ifUnused?: boolean; ifEmpty?: boolean } = {},
  ): Promise<LostMessages> {
    const { queues, definitions } = await this.broker.vhosts.open(vhost);
    const messages = await queues.delete(name, { ...only, countsUnacked: true });
    if (messages === undefined) throw definitions.missing("queue", name);
    return messages;
  }

  async deleteExchange(vhost: string, name: string, only: { ifUnused?: boolean } = {}): Promise<void> {
    const { exchanges, definitions } = await this.broker.vhosts.open(vhost);
    if (!(await exchanges.delete(name, only))) throw definitions.missing("exchange", name);
  }

  async #current(name: string): Promise<Vhost> {
    const vhost = await this.broker.vhosts.open(name);
    await vhost.refresh();
    return vhost;
  }
}
