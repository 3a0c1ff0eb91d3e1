import { inspect } from "node:util";
import type { Verdict } from "@warrenmq/base";
import { checkPostponement, DeadLetter, Postpone, type PostponeOptions, reasonOf } from "../errors.js";
import { checkOptions, FLAG } from "../options.js";
import type { IncomingMessage } from "../transport.js";
import { Content } from "./content.js";
import type { Message } from "./message.js";

/** Whoever took the delivery from the queue. */
export interface Settler {
  /** Without a verdict, acks. */
  settle(message: ReceivedMessage, verdict?: Verdict): void;
}

export function verdictFor(error: unknown): Verdict {
  if (error instanceof Postpone) return { verdict: "postpone", delayMs: error.delayMs };
  return { verdict: error instanceof DeadLetter ? "bury" : "fail", error: reasonOf(error) };
}

export class ReceivedMessage extends Content implements Message {
  readonly #delivery: IncomingMessage;
  readonly #settler: Settler;
  #controller: AbortController | undefined;

  constructor(delivery: IncomingMessage, settler: Settler) {
    super(delivery);
    this.#delivery = delivery;
    this.#settler = settler;
  }

  get delivery(): IncomingMessage {
    return this.#delivery;
  }

  get redelivered(): boolean {
    return this.#delivery.redelivered;
  }

  get attempt(): number {
    return this.#delivery.failedAttempts + 1;
  }

  get enqueuedAt(): Date {
    return new Date(this.#delivery.enqueuedAt);
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get isAborted(): boolean {
    return this.#controller?.signal.aborted ?? false;
  }

  abort(reason: Error): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  ack(): void {
    this.#settler.settle(this);
  }

  nack(options: { readonly requeue?: boolean } = {}): void {
    checkOptions("nack", options, { requeue: FLAG });
    this.#settler.settle(this, { verdict: options.requeue === false ? "reject" : "requeue" });
  }

  reject(): void {
    this.#settler.settle(this, { verdict: "reject" });
  }

  retry(error: unknown): void {
    this.#settler.settle(this, verdictFor(error));
  }

  deadLetter(reason: string): void {
    this.#settler.settle(this, { verdict: "bury", error: reasonOf(reason) });
  }

  postpone(options: PostponeOptions): void {
    this.#settler.settle(this, { verdict: "postpone", delayMs: checkPostponement(options) });
  }

  /** Getters show nothing in a log by themselves. */
  toJSON(): object {
    const { exchange, routingKey, attempt, redelivered, properties, text } = this;
    return { exchange, routingKey, attempt, redelivered, properties, text };
  }

  [inspect.custom](): object {
    return this.toJSON();
  }
}
