import type { Channel, Message } from "amqplib";
import { describeFailure, describeMessage } from "./observation.js";
import type { StepOf } from "./step.js";

/** amqplib's own way to call a method. It has no public one for transactions. */
interface Calling {
  rpc(method: number, fields: object, reply: number): Promise<unknown>;
}

export interface Held {
  readonly message: Message;
  readonly queue: string;
  /** The consumer's tag, or "get". */
  readonly taker: string;
  readonly step: number;
}

export interface Witness {
  readonly step: number;
  note(subject: string, event: unknown): void;
  onTaken(held: Held): void;
}

/** One open channel, and what its client knows of it. */
export class Line {
  isOpen = true;
  mode: "plain" | "confirm" | "tx" = "plain";
  prefetch = 0;
  globalPrefetch = 0;
  readonly consumers = new Map<string, StepOf<"consume"> & { prefetch: number }>();
  /** Settled in the open transaction. */
  uncommitted: { held: Held; requeue: boolean }[] = [];
  uncommittedPublishes = 0;
  private held: Held[] = [];
  private readonly unconfirmed = new Map<number, string>();
  private published = 0;
  private lastTag = 0;

  constructor(
    readonly channel: Channel,
    private readonly name: string,
    private readonly witness: Witness,
  ) {
    channel.on("error", (error) => witness.note(name, describeFailure(error)));
    channel.on("close", () => {
      this.isOpen = false;
    });
    channel.on("ack", (fields) => this.onConfirm("ack", fields));
    channel.on("nack", (fields) => this.onConfirm("nack", fields));
    channel.on("return", (message) => {
      const beforeConfirm = [...this.unconfirmed.values()].includes(message.properties.messageId);
      witness.note(`${name} returns`, { ...describeMessage(message), beforeConfirm });
    });
  }

  /** In an order that does not depend on how the deliveries of different consumers were interleaved. */
  get unsettled(): readonly Held[] {
    return this.held.sort((a, b) => a.step - b.step || a.taker.localeCompare(b.taker) || tagOf(a) - tagOf(b));
  }

  get awaitsConfirms(): boolean {
    return this.isOpen && this.unconfirmed.size > 0;
  }

  call(classId: number, methodId: number, fields: object = {}): Promise<unknown> {
    const method = (classId << 16) | methodId;
    return (this.channel as unknown as Calling).rpc(method, fields, method + 1);
  }

  publish({ exchange, key, bytes, options }: StepOf<"publish">, messageId: string): void {
    if (this.mode === "confirm") this.unconfirmed.set(++this.published, messageId);
    if (this.mode === "tx") this.uncommittedPublishes++;
    this.channel.publish(exchange, key, Buffer.alloc(bytes, messageId), { ...options, messageId });
  }

  take(message: Message, taker: string, { queue, noAck }: { queue: string; noAck: boolean }): void {
    const { deliveryTag } = message.fields;
    const held = { message, queue, taker, step: this.witness.step };
    this.witness.note(`${this.name} ${taker}`, { ...describeMessage(message), tagStep: deliveryTag - this.lastTag });
    this.witness.onTaken(held);
    this.lastTag = deliveryTag;
    if (!noAck) this.held.push(held);
  }

  /** What the step would settle. A multiple settle never cuts through deliveries whose tags could be in any order. */
  chosenBy({ do: verb, pick, multiple }: StepOf<"ack" | "nack" | "reject">): Held[] {
    const { unsettled } = this;
    const last = unsettled[pick % unsettled.length];
    if (!last) return [];
    if (!multiple || verb === "reject") return [last];
    const isMixed = unsettled.some(({ step, taker }) => step === last.step && taker !== last.taker);
    return unsettled.filter((held) => (isMixed ? held.step <= last.step : tagOf(held) <= tagOf(last)));
  }

  settle(step: StepOf<"ack" | "nack" | "reject">): void {
    const chosen = this.chosenBy(step);
    const { message } = chosen.reduce((latest, held) => (tagOf(held) > tagOf(latest) ? held : latest));
    this.held = this.held.filter((held) => !chosen.includes(held));
    const requeue = step.do !== "ack" && step.requeue;
    if (this.mode === "tx") this.uncommitted.push(...chosen.map((held) => ({ held, requeue })));
    if (step.do === "ack") this.channel.ack(message, step.multiple);
    else if (step.do === "nack") this.channel.nack(message, step.multiple, requeue);
    else this.channel.reject(message, requeue);
  }

  async recover(): Promise<void> {
    this.held = [];
    await this.channel.recover();
  }

  async endTransaction(verb: "commit" | "rollback"): Promise<void> {
    if (verb === "rollback") this.held.push(...this.uncommitted.map(({ held }) => held));
    this.uncommitted = [];
    this.uncommittedPublishes = 0;
    await this.call(90, verb === "commit" ? 20 : 30);
  }

  private onConfirm(outcome: string, { deliveryTag, multiple }: { deliveryTag: number; multiple: boolean }): void {
    const covered = multiple ? [...this.unconfirmed.keys()].filter((tag) => tag <= deliveryTag) : [deliveryTag];
    for (const tag of covered) {
      this.witness.note(`${this.name} confirm ${tag}`, outcome);
      this.unconfirmed.delete(tag);
    }
  }
}

function tagOf({ message }: Held): number {
  return message.fields.deliveryTag;
}
