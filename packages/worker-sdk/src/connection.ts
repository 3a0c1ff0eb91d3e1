import { type Logger, warnUnlessClosed } from "@warrenmq/base";
import { type CallOptions, RpcClient } from "./calls/client.js";
import { answering, type ProcedureHandler, type ServeOptions, serverSettings } from "./calls/server.js";
import { type BatchHandler, handlingBatch } from "./consuming/batches.js";
import { type ConnectionParts, type Consumer, HANDOVER_MS, QueueConsumer } from "./consuming/consumer.js";
import type { JobHandler } from "./consuming/handler-pool.js";
import { ackingFirst, type Handler, handlingOne } from "./consuming/handlers.js";
import { PullConsumer } from "./consuming/pull-consumer.js";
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
import { schemaForKey } from "./contracts/outgoing.js";
import { type Procedure, procedureOf } from "./contracts/procedure.js";
import { type QueueRef, queueName } from "./contracts/queue.js";
import type { InputOf, OutputOf, Schema } from "./contracts/schema.js";
import { validatingFirst, validatorFor } from "./contracts/validation.js";
import { Declarations } from "./declarations.js";
import { Declarer } from "./declarer.js";
import { closedError } from "./errors.js";
import { checkHealth, type Health, type HealthOptions } from "./health.js";
import type { MessageOf } from "./messages/message.js";
import { PUBLISH_RULES, type PublishOptions, SEND_RULES, type SendOptions } from "./messages/properties.js";
import { check, checkOptions, FUNCTION, oneOf } from "./options.js";
import { tableOn } from "./outbox/outbox.js";
import { OutboxRelay, RELAY_RULES, type Relay, type RelayOptions } from "./outbox/relay.js";
import { OUTBOX_SQL, type SqlClient } from "./outbox/table.js";
import { type PublishResult, Sender } from "./sender.js";
import { type Status, type StatusListener, StatusReporter } from "./status.js";
import type { Transport, TransportOwner } from "./transport.js";
import { atMost } from "./waiting.js";

/** The options may be left out, which moves the handler forward. */
type WithOptions<Options, Run> = [handler: Run] | [options: Options, handler: Run];

function split<Options>(rest: WithOptions<Options, unknown>): [options: Options, handler: never] {
  const [options, handler] = rest.length === 1 ? [{}, rest[0]] : rest;
  check("the handler, which comes last,", handler, FUNCTION);
  return [options as Options, handler as never];
}

/** What `connect` returns. One serves a whole process. It has no private members, so a test can fake it. */
export interface Connection extends Pick<OpenConnection, keyof OpenConnection> {}

export class OpenConnection extends Declarations {
  readonly #parts: ConnectionParts;
  readonly #sender: Sender;
  readonly #rpcClient: RpcClient;
  readonly #pullConsumer: PullConsumer;
  #closing: Promise<void> | undefined;

  private constructor(transport: Transport, logger: Logger) {
    const status = new StatusReporter(logger);
    const consumers = new Set<QueueConsumer>();
    const declarer = new Declarer(transport, status, (queue) => {
      for (const consumer of consumers) if (consumer.queue === queue) consumer.onQueueDeleted();
    });
    super(transport, declarer);
    this.#parts = { transport, declarer, status, consumers, relays: new Set() };
    this.#sender = new Sender(transport);
    this.#rpcClient = new RpcClient(transport, this.#sender);
    this.#pullConsumer = new PullConsumer(this.#parts);
  }

  static async over(transport: Transport, logger: Logger): Promise<Connection> {
    const connection = new OpenConnection(transport, logger);
    try {
      await transport.start({
        report: (status) => connection.#onStatus(status),
        activity: () => connection.#activity(),
      });
    } catch (error) {
      await transport.close(0);
      throw error;
    }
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
      if (typeof exchange === "string") return this.#sender.publish(exchange, routingKey, body, options);
      return this.#sender.publish(
        exchangeName(exchange),
        routingKey,
        body,
        options,
        schemaForKey(exchange, routingKey),
      );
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
      if (typeof queue === "string") return this.#sender.publish("", queue, body, options);
      return this.#sender.publish("", queueName(queue), body, options, queue.options.schema);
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
    return this.#start(queue, consumerSettings(options), handlingOne(queueName(queue), handler));
  }

  /** As `consume`. Returning or throwing settles those messages of the batch that the handler has not. */
  async consumeBatches<Arrives extends Arrival = Arrival>(
    queue: QueueRef<Arrives>,
    ...rest: WithOptions<BatchOptions, BatchHandler<NoInfer<MessageOf<Arrives>>>>
  ): Promise<Consumer> {
    const [options, handler] = split(rest);
    return this.#start(queue, batchSettings(options), handlingBatch(queueName(queue), handler));
  }

  /** The next ready message, if any, for the caller to settle. An invalid one is dead-lettered, and this throws. */
  async get<Arrives extends Arrival = Arrival>(queue: QueueRef<Arrives>): Promise<MessageOf<Arrives> | undefined> {
    return (await this.#pullConsumer.get(queueName(queue), validatorFor(queue))) as MessageOf<Arrives> | undefined;
  }

  /** Answers calls with what the handler returns or throws. Declares the procedure's queue if it is missing. */
  async serve<Input extends Schema = Schema, Output extends Schema = Schema>(
    procedure: Procedure<Input, Output> | string,
    ...rest: WithOptions<ServeOptions, NoInfer<ProcedureHandler<OutputOf<Input>, InputOf<Output>>>>
  ): Promise<Consumer> {
    const [options, handler] = split(rest);
    const settings = serverSettings(options);
    const { name, options: contract } = procedureOf(procedure);
    await this.declarer.ensureQueue(name);
    return this.#start(name, settings, handlingOne(name, answering(this.#sender, contract.input, handler)));
  }

  /** Throws a `RemoteError` if the handler did, "unroutable" if nobody serves the procedure, and "timeout". */
  async call<Input extends Schema = Schema, Output extends Schema = Schema>(
    procedure: Procedure<Input, Output> | string,
    input: NoInfer<InputOf<Input>>,
    options: CallOptions = {},
  ): Promise<OutputOf<Output>> {
    return (await this.#rpcClient.call(procedureOf(procedure), input, options)) as OutputOf<Output>;
  }

  /** Publishes what `outbox` has written and its transaction committed. Makes the table if it is missing. */
  async relayOutbox(pool: SqlClient, options: RelayOptions = {}): Promise<Relay> {
    checkOptions("relayOutbox", options, RELAY_RULES);
    const table = tableOn(pool);
    await pool.query(OUTBOX_SQL);
    if (this.#closing !== undefined) throw closedError();
    return new OutboxRelay(table, options, this.#parts);
  }

  /** Resolves once Redis has the acks and other settlements made so far, and no publish is waiting. */
  async flush(): Promise<void> {
    const consumers = Array.from(this.#parts.consumers, (consumer) => consumer.flush());
    await Promise.all([...consumers, this.#pullConsumer.flush(), this.#sender.idle()]);
  }

  /** For a readiness probe. Trouble is in the result, and is not thrown. */
  health(options: HealthOptions = {}): Promise<Health> {
    return checkHealth(this.#parts, this.#closing !== undefined, options);
  }

  /** Returns what removes the listener. */
  on(event: "status", listener: StatusListener): () => void {
    check("the event", event, oneOf("status"));
    check("the listener", listener, FUNCTION);
    const { listeners } = this.#parts.status;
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

  async #start(queue: QueueRef, settings: ConsumerSettings, handler: JobHandler): Promise<Consumer> {
    if (typeof queue !== "string" && this.#closing === undefined) await this.declarer.declareQueue(queue);
    if (this.#closing !== undefined) throw closedError();
    const validate = validatorFor(queue);
    let handle = settings.ack === "auto" ? ackingFirst(handler) : handler;
    if (validate) handle = validatingFirst(validate, handle);
    const consumer = new QueueConsumer({ queue: queueName(queue), settings, handle }, this.#parts);
    await consumer.start();
    return consumer;
  }

  async #shutDown(graceMs: number): Promise<void> {
    const { consumers, relays, status } = this.#parts;
    const deadline = performance.now() + graceMs + HANDOVER_MS;
    await Promise.all([...consumers, ...relays].map((part) => part.close({ graceMs })));
    this.#rpcClient.close();
    this.#sender.close();
    const handover = Promise.all([this.#sender.idle(), this.#pullConsumer.close()]);
    const remainingMs = (): number => Math.max(deadline - performance.now(), 0);
    await atMost(remainingMs(), handover.catch(warnUnlessClosed(status.logger, "A message could not be handed back")));
    this.declarer.close();
    await this.transport.close(remainingMs());
    status.report({ type: "closed" });
  }

  #onStatus(event: Status): void {
    const { status, consumers } = this.#parts;
    status.report(event);
    if (event.type === "session_lost") {
      for (const consumer of consumers) consumer.onSessionLost();
      this.declarer.onSessionLost();
    } else if (event.type === "closed_by_operator") {
      this.close().catch(warnUnlessClosed(status.logger, "The connection did not close cleanly"));
    }
  }

  #activity(): ReturnType<TransportOwner["activity"]> {
    const consumers = [...this.#parts.consumers];
    return {
      isClosing: this.#closing !== undefined,
      consumers: consumers.filter((consumer) => !consumer.isCancelled).length,
      unsettled: consumers.reduce((sum, { unsettled }) => sum + unsettled, this.#pullConsumer.unsettled),
      unconfirmed: this.#sender.unconfirmed,
    };
  }
}
