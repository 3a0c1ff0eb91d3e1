import { type ChannelRow, reportClients } from "@warrenmq/admin";
import { warnUnlessClosed } from "@warrenmq/base";
import type { Broker, Vhost } from "@warrenmq/core";
import { Caller, type CallOptions } from "./calls/caller.js";
import { answering, type ProcedureHandler, type ServeOptions, serverSettings } from "./calls/server.js";
import { type Consumer, HANDOVER_MS, QueueConsumer, type Surroundings } from "./consuming/consumer.js";
import { type BatchHandler, batchWork, type Handler, singleWork, type Work } from "./consuming/handlers.js";
import { Puller } from "./consuming/puller.js";
import {
  type BatchOptions,
  batchSettings,
  type CloseOptions,
  type ConsumeOptions,
  type ConsumerSettings,
  consumerSettings,
  graceOf,
} from "./consuming/settings.js";
import { type AnyExchange, type Arrival, type BodyOf, exchangeName, type KeyOf } from "./contracts/exchange.js";
import { type Procedure, procedureOf } from "./contracts/procedure.js";
import { type QueueRef, queueName } from "./contracts/queue.js";
import type { InputOf, OutputOf, Schema } from "./contracts/schema.js";
import { screenFor } from "./contracts/screening.js";
import { Declarations } from "./declarations.js";
import { closedError } from "./errors.js";
import { channelRow, connectionRow, type Identity } from "./listing.js";
import type { MessageOf } from "./messages/message.js";
import { PUBLISH_RULES, type PublishOptions, SEND_RULES, type SendOptions } from "./messages/properties.js";
import { check, checkOptions, FUNCTION, oneOf } from "./options.js";
import { type PublishResult, Sender } from "./sender.js";
import { type StatusListener, StatusReporter } from "./status.js";
import { Topology } from "./topology.js";
import { atMost } from "./waiting.js";

/** The options may be left out, which moves the handler forward. */
type WithOptions<Options, Run> = [handler: Run] | [options: Options, handler: Run];

function split<Options>(rest: WithOptions<Options, unknown>): [options: Options, handler: never] {
  const [options, handler] = rest.length === 1 ? [{}, rest[0]] : rest;
  check("the handler, which comes last,", handler, FUNCTION);
  return [options as Options, handler as never];
}

/** What `connect` returns. One serves a whole process. */
export class Connection extends Declarations {
  readonly #broker: Broker;
  readonly #sender: Sender;
  readonly #caller: Caller;
  readonly #puller: Puller;
  readonly #surroundings: Surroundings;
  readonly #stopReporting: ReturnType<typeof reportClients>;
  #closing: Promise<void> | undefined;

  private constructor(broker: Broker, vhost: Vhost, identity: Identity, publishTimeoutMs?: number) {
    const { id } = identity;
    const status = new StatusReporter(broker.logger);
    const consumers = new Set<QueueConsumer>();
    const topology = new Topology(vhost, id, status, (queue) => {
      for (const consumer of consumers) if (consumer.queue === queue) consumer.onQueueDeleted();
    });
    super(id, vhost, topology);
    this.#broker = broker;
    this.#surroundings = { vhost, connection: id, topology, status, consumers };
    this.#sender = new Sender(vhost.publisher({ timeoutMs: publishTimeoutMs }));
    this.#caller = new Caller(broker, vhost, this.#sender);
    this.#puller = new Puller(this.#surroundings);

    broker.redis.onAlarms((alarms) => status.report({ type: "alarms", alarms }));
    broker.session.on("lost", () => {
      status.report({ type: "session_lost" });
      for (const consumer of consumers) consumer.onSessionLost();
      topology.onSessionLost();
    });
    this.#stopReporting = reportClients(broker, {
      connections: () => [connectionRow(identity, this.#closing !== undefined)],
      channels: () => [this.#channel(identity)],
      close: (_, reason) => {
        status.report({ type: "closed_by_operator", reason });
        this.close().catch(warnUnlessClosed(broker.logger, "The connection did not close cleanly"));
      },
    });
  }

  /** For `connect`. */
  static async open(broker: Broker, vhost: Vhost, identity: Identity, publishTimeoutMs?: number): Promise<Connection> {
    const connection = new Connection(broker, vhost, identity, publishTimeoutMs);
    await connection.#stopReporting.ready;
    return connection;
  }

  /** Resolves once every queue that the message was routed to has it on disk. Messages keep the order of the calls. */
  publish<Target extends AnyExchange | string, Key extends KeyOf<Target>>(
    exchange: Target,
    routingKey: Key,
    body: BodyOf<Target, Key>,
    options?: PublishOptions,
  ): Promise<PublishResult> {
    try {
      if (options !== undefined) checkOptions("publish", options, PUBLISH_RULES);
      return this.#sender.publish(exchangeName(exchange), routingKey, body, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Publishes straight to a queue. Throws "unroutable" if there is no such queue. */
  send<Sent = unknown>(
    queue: QueueRef<Arrival, Sent>,
    body: NoInfer<Sent>,
    options?: SendOptions,
  ): Promise<PublishResult> {
    try {
      if (options !== undefined) checkOptions("send", options, SEND_RULES);
      return this.#sender.publish("", queueName(queue), body, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Returning acks; throwing retries with backoff, then dead-letters. A definition is declared first. */
  async consume<Arrives extends Arrival = Arrival>(
    queue: QueueRef<Arrives>,
    ...rest: WithOptions<ConsumeOptions, Handler<NoInfer<MessageOf<Arrives>>>>
  ): Promise<Consumer> {
    const [options, handler] = split(rest);
    return this.#start(queue, consumerSettings(options), singleWork(queueName(queue), screenFor(queue), handler));
  }

  /** As `consume`. Returning or throwing settles those messages of the batch that the handler has not. */
  async consumeBatches<Arrives extends Arrival = Arrival>(
    queue: QueueRef<Arrives>,
    ...rest: WithOptions<BatchOptions, BatchHandler<NoInfer<MessageOf<Arrives>>>>
  ): Promise<Consumer> {
    const [options, handler] = split(rest);
    return this.#start(queue, batchSettings(options), batchWork(queueName(queue), screenFor(queue), handler));
  }

  /** The next ready message, if any, for the caller to settle. An invalid one is dead-lettered, and this throws. */
  async get<Arrives extends Arrival = Arrival>(queue: QueueRef<Arrives>): Promise<MessageOf<Arrives> | undefined> {
    return (await this.#puller.get(queueName(queue), screenFor(queue))) as MessageOf<Arrives> | undefined;
  }

  /** Answers calls with what the handler returns or throws. Declares the procedure's queue if it is missing. */
  async serve<Input extends Schema = Schema, Output extends Schema = Schema>(
    procedure: Procedure<Input, Output> | string,
    ...rest: WithOptions<ServeOptions, NoInfer<ProcedureHandler<OutputOf<Input>, InputOf<Output>>>>
  ): Promise<Consumer> {
    const [options, handler] = split(rest);
    const settings = serverSettings(options);
    const { name, options: contract } = procedureOf(procedure);
    await this.topology.ensureQueue(name);
    return this.#start(name, settings, singleWork(name, undefined, answering(this.#sender, contract.input, handler)));
  }

  /** Throws a `RemoteError` if the handler did, "unroutable" if nobody serves the procedure, and "timeout". */
  async call<Input extends Schema = Schema, Output extends Schema = Schema>(
    procedure: Procedure<Input, Output> | string,
    input: NoInfer<InputOf<Input>>,
    options: CallOptions = {},
  ): Promise<OutputOf<Output>> {
    return (await this.#caller.call(procedureOf(procedure), input, options)) as OutputOf<Output>;
  }

  /** Resolves once Redis has the acks and other settlements made so far, and no publish is waiting. */
  async flush(): Promise<void> {
    const consumers = Array.from(this.#surroundings.consumers, (consumer) => consumer.flush());
    await Promise.all([...consumers, this.#puller.flush(), this.#sender.idle()]);
  }

  /** Returns what removes the listener. */
  on(event: "status", listener: StatusListener): () => void {
    check("the event", event, oneOf("status"));
    check("the listener", listener, FUNCTION);
    const { listeners } = this.#surroundings.status;
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  /**
   * Stops fetching, lets handlers finish until the deadline, hands back the rest, flushes, and deletes exclusive
   * queues. Handlers can publish and call meanwhile. Awaited in a handler, it would wait for itself.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    const graceMs = graceOf(options);
    this.#closing ??= this.#shutDown(graceMs);
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #start(queue: QueueRef, settings: ConsumerSettings, work: Work): Promise<Consumer> {
    if (typeof queue !== "string" && this.#closing === undefined) await this.topology.declareQueue(queue);
    if (this.#closing !== undefined) throw closedError();
    const consumer = new QueueConsumer(queueName(queue), settings, work, this.#surroundings);
    await consumer.start();
    return consumer;
  }

  async #shutDown(graceMs: number): Promise<void> {
    const { consumers, status } = this.#surroundings;
    const deadline = performance.now() + graceMs + HANDOVER_MS;
    await Promise.all(Array.from(consumers, (consumer) => consumer.close({ graceMs })));
    this.#caller.close();
    this.#sender.close();
    const handover = Promise.all([this.#sender.idle(), this.#puller.close()]).then(() => this.topology.close());
    const warn = warnUnlessClosed(status.logger, "The connection did not close cleanly");
    await atMost(Math.max(deadline - performance.now(), 0), handover.catch(warn));
    this.#stopReporting();
    await this.#broker.close();
    status.report({ type: "closed" });
  }

  #channel(identity: Identity): ChannelRow {
    const consumers = [...this.#surroundings.consumers];
    return channelRow(identity, {
      consumer_count: consumers.filter((consumer) => !consumer.isCancelled).length,
      messages_unacknowledged: consumers.reduce((sum, { unsettled }) => sum + unsettled, this.#puller.unsettled),
      messages_unconfirmed: this.#sender.unconfirmed,
    });
  }
}
