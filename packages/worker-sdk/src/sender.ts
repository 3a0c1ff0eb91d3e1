import { WarrenError } from "@warrenmq/base";
import { checkArrival } from "./contracts/outgoing.js";
import type { Schema } from "./contracts/schema.js";
import { closedError } from "./errors.js";
import { contentTypeOf, encodeBody } from "./messages/body.js";
import { type PublishOptions, type SendOptions, writeProperties } from "./messages/properties.js";
import { isTracing, traceSend } from "./tracing.js";
import type { Confirmation, RawMessage, Transport } from "./transport.js";

export interface PublishResult {
  /** Whether any queue took the message. */
  readonly routed: boolean;
}

const ROUTED: PublishResult = Object.freeze({ routed: true });
const UNROUTED: PublishResult = Object.freeze({ routed: false });

/** A body of bytes is not copied. */
export function encodeMessage(exchange: string, routingKey: string, body: unknown, options?: SendOptions): RawMessage {
  return { exchange, routingKey, properties: writeProperties(options, contentTypeOf(body)), body: encodeBody(body) };
}

export function errorFor(outcome: Exclude<Confirmation, "stored">, exchange: string, routingKey: string): WarrenError {
  if (typeof outcome !== "string") return outcome;
  const route = exchange ? `exchange '${exchange}' with key '${routingKey}'` : `queue '${routingKey}'`;
  if (outcome === "rejected") return new WarrenError(outcome, `A full queue refused the message to ${route}`);
  return new WarrenError(
    outcome,
    exchange ? `No queue is bound to ${route}` : `There is no ${route}; declare it first`,
  );
}

/** Encodes a connection's messages, whose options are checked already, and turns outcomes into promises. */
export class Sender {
  /** How many messages are waiting for their outcome. */
  unconfirmed = 0;
  private isClosed = false;
  /** The last of the messages that wait, in order, behind an asynchronous schema. */
  private lastInLine: Promise<void> | undefined;

  constructor(private readonly transport: Transport) {}

  publish(
    exchange: string,
    routingKey: string,
    body: unknown,
    options?: PublishOptions,
    schema?: Schema,
  ): Promise<PublishResult> {
    if (!isTracing()) return this.store(exchange, routingKey, body, options, schema);
    return traceSend(exchange, routingKey, options ?? {}, (headers) =>
      this.store(exchange, routingKey, body, { ...options, headers }, schema),
    );
  }

  /** Resolves when no message is waiting for its outcome. */
  async idle(): Promise<void> {
    await this.lastInLine;
    await this.transport.idle();
  }

  close(): void {
    this.isClosed = true;
  }

  private store(
    exchange: string,
    routingKey: string,
    body: unknown,
    options?: PublishOptions,
    schema?: Schema,
  ): Promise<PublishResult> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw closedError();
      const message = encodeMessage(exchange, routingKey, body, options);
      const isMandatory = options?.mandatory ?? exchange === "";
      const done = (outcome: Confirmation): void => {
        this.unconfirmed--;
        if (outcome === "stored") resolve(ROUTED);
        else if (outcome === "unroutable" && !isMandatory) resolve(UNROUTED);
        else reject(errorFor(outcome, exchange, routingKey));
      };
      const checking = schema && checkArrival(schema, body, options, message);
      if (checking === undefined && this.lastInLine === undefined)
        this.transport.publish(message, contentTypeOf(body) === undefined, done);
      else this.publishAfter(checking, { ...message, body: Buffer.from(message.body) }, done);
      this.unconfirmed++;
    });
  }

  private publishAfter(
    checking: Promise<void> | undefined,
    message: RawMessage,
    done: (outcome: Confirmation) => void,
  ): void {
    const turn = Promise.allSettled([checking, this.lastInLine])
      .then(() => checking)
      .then(() => this.transport.publish(message, false, done))
      .catch(done)
      .finally(() => {
        if (this.lastInLine === turn) this.lastInLine = undefined;
      });
    this.lastInLine = turn;
  }
}
