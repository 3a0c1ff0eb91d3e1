import { WarrenError } from "@warrenmq/base";
import { closedError } from "./errors.js";
import { contentTypeOf, encodeBody } from "./messages/body.js";
import { type PublishOptions, writeProperties } from "./messages/properties.js";
import { isTracing, traceSend } from "./tracing.js";
import type { Confirmation, Transport } from "./transport.js";

export interface PublishResult {
  /** Whether any queue took the message. */
  readonly routed: boolean;
}

const ROUTED: PublishResult = Object.freeze({ routed: true });
const UNROUTED: PublishResult = Object.freeze({ routed: false });

function errorFor(outcome: Exclude<Confirmation, "stored">, exchange: string, routingKey: string): WarrenError {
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

  constructor(private readonly transport: Transport) {}

  publish(exchange: string, routingKey: string, body: unknown, options?: PublishOptions): Promise<PublishResult> {
    if (!isTracing()) return this.store(exchange, routingKey, body, options);
    return traceSend(exchange, routingKey, options ?? {}, (headers) =>
      this.store(exchange, routingKey, body, { ...options, headers }),
    );
  }

  close(): void {
    this.isClosed = true;
  }

  private store(exchange: string, routingKey: string, body: unknown, options?: PublishOptions): Promise<PublishResult> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw closedError();
      const contentType = contentTypeOf(body);
      const properties = writeProperties(options, contentType);
      const message = { exchange, routingKey, properties, body: encodeBody(body) };
      const isMandatory = options?.mandatory ?? exchange === "";
      this.transport.publish(message, contentType === undefined, (outcome) => {
        this.unconfirmed--;
        if (outcome === "stored") resolve(ROUTED);
        else if (outcome === "unroutable" && !isMandatory) resolve(UNROUTED);
        else reject(errorFor(outcome, exchange, routingKey));
      });
      this.unconfirmed++;
    });
  }
}
