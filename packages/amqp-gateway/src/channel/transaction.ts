import { EncodedMessage, type PublishOutcome, type Verdict } from "@warrenmq/core";
import { AmqpError } from "@warrenmq/wire";
import type { RequestMemory } from "../connection/request-memory.js";
import type { Publish } from "./content-assembler.js";
import { costOf, type Publishing } from "./publishing.js";
import type { Outstanding } from "./unacked.js";

/** The publishes and settlements that wait for tx.commit. As in RabbitMQ, a commit is not atomic. */
export class Transaction {
  messages: Publish[] = [];
  settlements: (readonly [Outstanding, Verdict | undefined])[] = [];

  constructor(private readonly requestMemory: RequestMemory) {}

  publish(message: Publish): void {
    // Throws now for a message that the commit would refuse halfway through.
    new EncodedMessage(message);
    this.requestMemory.addUnfinished(costOf(message));
    // Copied, so that the memory held is what was counted and not the socket reads around it.
    this.messages.push({ ...message, properties: Buffer.from(message.properties), body: Buffer.from(message.body) });
  }

  /** Settles only once the messages are stored, so that work is not acked while its results are lost. */
  async commit(publishing: Publishing): Promise<void> {
    let failure: unknown;
    const onOutcome = (outcome: PublishOutcome): void => {
      if (outcome === "rejected") failure ??= new AmqpError("PRECONDITION_FAILED", "partial tx completion");
      else if (typeof outcome !== "string") failure ??= outcome;
    };
    for (const message of this.takeMessages()) {
      if (this.requestMemory.full) await publishing.flush();
      publishing.send(message, onOutcome);
    }
    await publishing.flush();
    if (failure) throw failure;
    for (const [{ holder, delivery }, verdict] of this.settlements.splice(0)) holder.settle(delivery, verdict);
  }

  /** Returns the deliveries, which are outstanding again. */
  rollBack(): Outstanding[] {
    this.takeMessages();
    return this.settlements.splice(0).map(([outstanding]) => outstanding);
  }

  private takeMessages(): Publish[] {
    for (const message of this.messages) this.requestMemory.removeUnfinished(costOf(message));
    return this.messages.splice(0);
  }
}
