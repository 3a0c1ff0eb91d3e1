import { inspect } from "node:util";
import type { Verdict } from "@warrenmq/core";
import { checkPostponement, DeadLetter, Postpone, type PostponeOptions, reasonOf } from "../errors.js";
import { checkOptions, FLAG } from "../options.js";
import type { Delivery } from "../subscription/options.js";
import { Content } from "./content.js";
import type { Message } from "./message.js";

/** Whoever took the delivery from the queue. */
export interface Holder {
  /** Without a verdict, acks. */
  settle(message: ReceivedMessage, verdict?: Verdict): void;
}

export function verdictFor(error: unknown): Verdict {
  if (error instanceof Postpone) return { verdict: "postpone", delayMs: error.delayMs };
  return { verdict: error instanceof DeadLetter ? "bury" : "fail", error: reasonOf(error) };
}

export class ReceivedMessage extends Content implements Message {
  readonly #delivery: Delivery;
  readonly #holder: Holder;
  #controller: AbortController | undefined;

  constructor(delivery: Delivery, holder: Holder) {
    super(delivery);
    this.#delivery = delivery;
    this.#holder = holder;
  }

  get delivery(): Delivery {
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

  abort(reason: Error): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  ack(): void {
    this.#holder.settle(this);
  }

  nack(options: { readonly requeue?: boolean } = {}): void {
    checkOptions("nack", options, { requeue: FLAG });
    this.#holder.settle(this, { verdict: options.requeue === false ? "reject" : "requeue" });
  }

  reject(): void {
    this.#holder.settle(this, { verdict: "reject" });
  }

  retry(error: unknown): void {
    this.#holder.settle(this, verdictFor(error));
  }

  deadLetter(reason: string): void {
    this.#holder.settle(this, { verdict: "bury", error: reasonOf(reason) });
  }

  postpone(options: PostponeOptions): void {
    this.#holder.settle(this, { verdict: "postpone", delayMs: checkPostponement(options) });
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
