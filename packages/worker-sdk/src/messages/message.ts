import type { Table } from "../contracts/arguments.js";
import type { Arrival } from "../contracts/exchange.js";
import type { Queue } from "../contracts/queue.js";
import type { PostponeOptions } from "../errors.js";
import type { MessageProperties } from "./properties.js";

export interface HandlerContext {
  /** Aborts when the message is no longer this handler's: at the close deadline, a timeout or a queue's deletion. */
  readonly signal: AbortSignal;
}

/** A delivered message. Its parts are decoded when first read. The first way of settling it counts. */
export interface Message<Body = unknown, Key extends string = string> extends HandlerContext {
  /** The schema's output, if there is one; otherwise JSON data, a string or a Buffer, by the content type. */
  readonly body: Body;
  /** The body's bytes. They share memory with other messages, so copy them to keep them for long. */
  readonly raw: Buffer;
  /** The body's bytes as UTF-8. */
  readonly text: string;
  readonly exchange: string;
  readonly routingKey: Key;
  /** The publisher's `messageId`. */
  readonly id: string | undefined;
  readonly headers: Table;
  readonly properties: MessageProperties;
  /** It may have been handled before, in whole or in part. */
  readonly redelivered: boolean;
  /** Counts from 1. */
  readonly attempt: number;
  /** When it entered the queue, by Redis's clock. */
  readonly enqueuedAt: Date;

  ack(): void;
  /** AMQP's nack: back to its old place, after the queue's retry delay if it has one. `requeue: false` rejects. */
  nack(options?: { readonly requeue?: boolean }): void;
  /** To the queue's dead-letter exchange. Without one the message is dropped, as in AMQP. */
  reject(): void;
  /** As if the handler had thrown `error`. */
  retry(error: unknown): void;
  /** As throwing `DeadLetter`. The message is never dropped. */
  deadLetter(reason: string): void;
  /** As throwing `Postpone`. */
  postpone(options: PostponeOptions): void;
}

/** A union that `routingKey` tells apart. */
export type MessageOf<Arrives extends Arrival> = Arrives extends Arrival
  ? Message<Arrives["body"], Arrives["routingKey"]>
  : never;

/** The type of a queue's messages, for a handler that is written apart: `MessageIn<typeof billing>`. */
export type MessageIn<Definition> = Definition extends Queue<infer Arrives, never> ? MessageOf<Arrives> : never;
