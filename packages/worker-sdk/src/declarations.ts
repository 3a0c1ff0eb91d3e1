import type { ExchangeType, QueueStatistics } from "@warrenmq/base";
import {
  type AnyExchange,
  type Binding,
  type BindingOptions,
  bindingTable,
  defineExchange,
  Exchange,
  type ExchangeOptions,
  exchangeName,
  type Messages,
} from "./contracts/exchange.js";
import {
  type AnyQueue,
  defineQueue,
  Queue,
  type QueueFor,
  type QueueOptions,
  type QueueRef,
  queueName,
} from "./contracts/queue.js";
import type { Schema } from "./contracts/schema.js";
import type { Declarer } from "./declarer.js";
import { check, checkOptions, FLAG, type Rule, TEXT } from "./options.js";
import type { Publisher } from "./publisher.js";
import { type Schedule, type ScheduleOptions, scheduling } from "./schedules.js";
import type { DeclaredBinding, Transport } from "./transport.js";

type ExchangeRef = AnyExchange | string;

const DEFINITION: Rule = {
  expects: "the result of defineExchange or defineQueue (for a plain name, use declareExchange or declareQueue)",
  accepts: (value) => value instanceof Exchange || value instanceof Queue,
};

const MESSAGE_ID: Rule = {
  expects: "a string that is not empty",
  accepts: (value) => TEXT.accepts(value) && value !== "",
};

function bindingOf(
  destinationType: DeclaredBinding["destinationType"],
  destination: string,
  source: ExchangeRef,
  routingKey = "",
  options: BindingOptions = {},
): DeclaredBinding {
  const table = bindingTable(routingKey, options);
  return { source: exchangeName(source), destinationType, destination, routingKey, arguments: table };
}

/** The half of a connection that manages exchanges, queues, bindings and schedules. */
export abstract class Declarations {
  /** The connection's name in `mqctl list_connections`. */
  readonly id: string;

  protected constructor(
    protected readonly transport: Transport,
    protected readonly declarer: Declarer,
  ) {
    this.id = transport.id;
  }

  /** Creates what is missing, with all that the definitions refer to. Throws if one exists with other settings. */
  async declare(...definitions: readonly (AnyExchange | AnyQueue)[]): Promise<void> {
    for (const definition of definitions) check("what is declared", definition, DEFINITION);
    const queues = definitions.filter((definition) => definition instanceof Queue);
    const exchanges = definitions.filter((definition) => definition instanceof Exchange);
    await Promise.all(exchanges.map((exchange) => this.declarer.declareExchange(exchange)));
    // A dead-letter queue that is given by name must not be made with default settings ahead of its definition.
    const deadLetterNames = new Set(queues.map(({ options }) => options.deadLetterQueue));
    for (const queue of queues) if (deadLetterNames.has(queue.name)) await this.declarer.declareQueue(queue);
    await Promise.all(queues.map((queue) => this.declarer.declareQueue(queue)));
  }

  /** `defineExchange` and `declare` in one. */
  async declareExchange<
    Type extends ExchangeType = "direct",
    Common extends Schema = Schema,
    Contract extends Messages = Readonly<Record<string, Common>>,
  >(name: string, options?: ExchangeOptions<Type, Contract, Common>): Promise<Exchange<Type, Contract>> {
    const exchange = defineExchange(name, options);
    await this.declarer.declareExchange(exchange);
    return exchange;
  }

  /** `defineQueue` and `declare` in one. Without a name, the queue gets a generated one and is exclusive. */
  async declareQueue<Bound extends Binding = never, Own extends Schema | undefined = undefined>(
    name = "",
    options?: QueueOptions<Bound, Own>,
  ): Promise<NoInfer<QueueFor<Bound, Own>>> {
    const queue = defineQueue(name, options);
    await this.declarer.declareQueue(queue);
    return queue;
  }

  async bind(queue: QueueRef, exchange: ExchangeRef, routingKey?: string, options?: BindingOptions): Promise<void> {
    await this.declarer.bind(bindingOf("queue", queueName(queue), exchange, routingKey, options));
  }

  async unbind(queue: QueueRef, exchange: ExchangeRef, routingKey?: string, options?: BindingOptions): Promise<void> {
    await this.declarer.unbind(bindingOf("queue", queueName(queue), exchange, routingKey, options));
  }

  async bindExchange(
    destination: ExchangeRef,
    source: ExchangeRef,
    routingKey?: string,
    options?: BindingOptions,
  ): Promise<void> {
    await this.declarer.bind(bindingOf("exchange", exchangeName(destination), source, routingKey, options));
  }

  async unbindExchange(
    destination: ExchangeRef,
    source: ExchangeRef,
    routingKey?: string,
    options?: BindingOptions,
  ): Promise<void> {
    await this.declarer.unbind(bindingOf("exchange", exchangeName(destination), source, routingKey, options));
  }

  /** The queue's exact counts. Throws "not_found" if there is no such queue. */
  async inspect(queue: QueueRef): Promise<QueueStatistics> {
    return this.transport.inspect(queueName(queue));
  }

  /** Removes the messages that were sent with this `messageId` and a delay that has not passed, and returns how many. */
  async cancelDelayed(queue: QueueRef, messageId: string): Promise<number> {
    check("the message id", messageId, MESSAGE_ID);
    return this.transport.cancelDelayed(queueName(queue), messageId.toWellFormed());
  }

  /** Stops deliveries to every consumer, in every process. The queue still takes messages and settlements. */
  async pause(queue: QueueRef): Promise<void> {
    await this.transport.setPaused(queueName(queue), true);
  }

  async resume(queue: QueueRef): Promise<void> {
    await this.transport.setPaused(queueName(queue), false);
  }

  /**
   * The message that is then given to `send` or `publish` goes out at every tick, as long as a server runs. It replaces
   * the schedule of that name, whose ticks do not move if the timing is the same.
   */
  schedule(name: string, options: ScheduleOptions): Publisher {
    return scheduling(this.transport, name, options);
  }

  /** Says whether there was such a schedule. */
  async unschedule(name: string): Promise<boolean> {
    check("a schedule's name", name, TEXT);
    return this.transport.schedules.clear(name);
  }

  /** Those of the connection's vhost, whoever set them. */
  schedules(): Promise<Schedule[]> {
    return this.transport.schedules.list();
  }

  /** Removes every message that no consumer holds, delayed and retrying ones too, and returns how many. */
  async purge(queue: QueueRef): Promise<number> {
    return this.transport.purge(queueName(queue));
  }

  /** Returns how many ready messages went with it. A missing queue is no error. */
  async deleteQueue(
    queue: QueueRef,
    options: { readonly ifUnused?: boolean; readonly ifEmpty?: boolean } = {},
  ): Promise<number> {
    checkOptions("deleteQueue", options, { ifUnused: FLAG, ifEmpty: FLAG });
    return this.declarer.deleteQueue(queueName(queue), options);
  }

  async deleteExchange(exchange: ExchangeRef, options: { readonly ifUnused?: boolean } = {}): Promise<void> {
    checkOptions("deleteExchange", options, { ifUnused: FLAG });
    await this.declarer.deleteExchange(exchangeName(exchange), options);
  }
}
