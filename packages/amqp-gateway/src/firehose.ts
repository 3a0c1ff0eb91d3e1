import { hostname } from "node:os";
import { nodeName, propertiesToJson } from "@warrenmq/admin";
import { warnUnlessClosed } from "@warrenmq/base";
import type { Publisher, Vhost } from "@warrenmq/core";
import {
  decodeProperties,
  encodeProperties,
  type Field,
  type FieldTable,
  fitShortString,
  fromPlain,
  type Message,
  tableFromPlain,
  textOf,
} from "@warrenmq/wire";
import type { ChannelContext } from "./channel/context.js";
import type { GatewayContext } from "./connection/amqp-connection.js";
import { REQUEST_OVERHEAD_BYTES } from "./connection/request-memory.js";

const TRACE_EXCHANGE = "amq.rabbitmq.trace";
const NODE = nodeName({ host: hostname(), pid: process.pid });
/** Short, because clients' methods wait for the copies before them. */
const TIMEOUT_MS = 2000;
const WARNING_INTERVAL_MS = 60_000;

/** Headers of a copy. */
type Facts = Record<string, Field>;

/** Of RabbitMQ's width, which Java clients cast to. */
const integer = (value: number): Field => ({ type: "signedint", value });

/**
 * Copies a vhost's AMQP publishes and deliveries to amq.rabbitmq.trace, in order. It exists only while tracing is on.
 * As in RabbitMQ, a copy is sent at most once: those that Redis has no room or time for are dropped.
 */
export class Firehose {
  /** Resolves once every copy so far is stored or dropped. */
  flushed: Promise<void> = Promise.resolve();
  /** Resolves once every copy so far has its place in line. */
  private sent: Promise<unknown> = Promise.resolve();
  private readonly publisher: Publisher;
  private pendingBytes: number = 0;
  private nextWarningAtMs: number = 0;

  constructor(
    private readonly vhost: Vhost,
    private readonly gateway: GatewayContext,
  ) {
    this.publisher = vhost.publisher({ timeoutMs: TIMEOUT_MS });
    this.publisher.sendsConfirms = false;
  }

  onPublish(channel: ChannelContext, message: Message): void {
    this.trace(channel, `publish.${message.exchange}`, message, async (copy) => ({
      routed_queues: fromPlain(await this.vhost.route(copy)),
    }));
  }

  onDeliver(channel: ChannelContext, queue: string, message: Message, redelivered: boolean): void {
    // Reading the firehose would feed it for ever.
    if (message.exchange === TRACE_EXCHANGE) return;
    this.trace(channel, `deliver.${queue}`, message, async () => ({ redelivered: integer(Number(redelivered)) }));
  }

  private trace(channel: ChannelContext, key: string, of: Message, facts: (copy: Message) => Promise<Facts>): void {
    const { shortage, limits } = this.gateway;
    if (shortage || this.pendingBytes > limits.maxFirehoseBytes) {
      this.onDropped(new Error(shortage ? `low on ${shortage}` : `${this.pendingBytes} bytes are waiting for Redis`));
      return;
    }
    const { exchange, routingKey, properties, body } = of;
    // The original's memory is used again once it has been stored or written.
    const copy = { exchange, routingKey, properties: Buffer.from(properties), body: Buffer.from(body) };
    const bytes = properties.length + body.length + REQUEST_OVERHEAD_BYTES;
    this.pendingBytes += bytes;

    const routed = facts(copy).then((more) => this.route(key, headersFor(channel, copy, more), copy.body));
    const turn = Promise.allSettled([this.sent, routed]).then(() => routed);
    // The exchange is internal, so the copy goes straight to each queue.
    const stored = turn
      .then(([trace, queues]) => Promise.all(queues.map((queue) => this.publisher.send(trace, { queue }))))
      .catch((error) => this.onDropped(error));
    this.sent = Promise.allSettled([turn]);
    this.flushed = Promise.all([this.flushed, stored]).then(() => {
      this.pendingBytes -= bytes;
    });
  }

  private async route(key: string, headers: FieldTable, body: Buffer): Promise<[Message, string[]]> {
    const properties = encodeProperties({ headers });
    const trace = { exchange: TRACE_EXCHANGE, routingKey: fitShortString(key), properties, body };
    return [trace, await this.vhost.route(trace)];
  }

  private onDropped(error: unknown): void {
    if (performance.now() < this.nextWarningAtMs) return;
    this.nextWarningAtMs = performance.now() + WARNING_INTERVAL_MS;
    warnUnlessClosed(this.gateway.logger, "The firehose is dropping copies")(error);
  }
}

function headersFor({ client, number }: ChannelContext, message: Message, more: Facts): FieldTable {
  const { headers, ...others } = decodeProperties(message.properties);
  const properties = new Map(tableFromPlain(propertiesToJson(others)));
  if (headers) {
    properties.set("headers", { type: "table", value: new Map([...headers].filter(([name]) => name !== "BCC")) });
  }
  const extraKeys = [headers?.get("CC"), headers?.get("BCC")].flatMap((field) =>
    field?.type === "array" ? field.value.flatMap((key) => textOf(key) ?? []) : [],
  );
  const facts = {
    exchange_name: message.exchange,
    routing_keys: [message.routingKey, ...extraKeys],
    node: NODE,
    vhost: client.vhost.name,
    connection: client.name,
    user: client.access.user,
  };
  const typed: Facts = { ...more, channel: integer(number), properties: { type: "table", value: properties } };
  return new Map([...tableFromPlain(facts), ...Object.entries(typed)]);
}
