// Keeps a sequence to what has one right outcome. Each rule is a listed difference or a race within RabbitMQ itself.
import type { Client } from "./client.js";
import type { Held, Line } from "./line.js";
import type { Step, StepOf } from "./step.js";

const FOREVER = "600000";

/** Watches the reference client, and fits each step to the state that it is in. */
export class Comparable {
  /** For each quorum queue, its messages in order of first delivery, and those of them that were put back. */
  private readonly quorums = new Map<string, { order: string[]; returned: Set<string> }>();
  private holdings = new Map<Line, readonly Held[]>();

  constructor(private readonly client: Client) {}

  /** The step, perhaps changed, or undefined to leave it out. */
  fit(step: Step, line: Line): Step | undefined {
    const everything = (each: Line): Held[] => [...each.unsettled, ...each.uncommitted.map(({ held }) => held)];
    this.holdings = new Map(this.client.openLines.map((each) => [each, everything(each)]));
    switch (step.do) {
      case "publish":
        return this.fitPublish(step, line);
      case "consume":
        return this.fitConsume(step, line);
      case "qos":
        // Which of several consumers gets a shared credit is a race.
        return step.global && line.consumers.size > 1 ? undefined : step;
      case "ack":
      case "nack":
      case "reject": {
        const chosen = line.chosenBy(step);
        const requeues = step.do !== "ack" && step.requeue;
        if (requeues && line.mode === "tx" && chosen.some(({ queue }) => this.isQuorum(queue))) return undefined;
        return chosen.length > 0 && (!requeues || this.putBack(chosen)) ? step : undefined;
      }
      case "recover":
        return this.putBack(line.unsettled) ? step : undefined;
      case "commit":
      case "rollback":
        // Outside a transaction these only close the channel, which need not happen so often.
        return line.mode === "tx" || this.client.step % 8 === 0 ? step : undefined;
      default:
        return step;
    }
  }

  /** Takes in what the step did. False if the outcome cannot be compared, which ends the sequence. */
  review(): boolean {
    const dropped = [...this.holdings].flatMap(([line, held]) => (line.isOpen ? [] : held));
    this.holdings.clear();
    return this.putBack(dropped);
  }

  noteDeliveries(): void {
    for (const { queue, message } of this.client.taken) {
      const quorum = this.quorums.get(queue) ?? { order: [], returned: new Set() };
      this.quorums.set(queue, quorum);
      if (!message.fields.redelivered) quorum.order.push(message.properties.messageId);
      quorum.returned.delete(message.properties.messageId);
    }
  }

  private isQuorum(queue: string): boolean {
    return this.client.queues.get(queue)?.arguments["x-queue-type"] === "quorum";
  }

  /** RabbitMQ's quorum queues redeliver in order of return, and Warren in the first order. Says whether they agree. */
  private putBack(deliveries: readonly Held[]): boolean {
    const affected = deliveries.filter(({ queue }) => this.isQuorum(queue));
    for (const [name, { order, returned }] of this.quorums) {
      const own = affected.filter(({ queue }) => queue === name);
      if (own.length === 0) continue;
      if (own.length > 1 && own.some(({ taker }) => taker === "get" || taker !== own[0]?.taker)) return false;
      const places = [...returned, ...own.map(({ message }) => message.properties.messageId)].map((id) =>
        order.lastIndexOf(id),
      );
      if (places.some((place, index) => place < (places[index - 1] ?? 0))) return false;
    }
    for (const { queue, message } of affected) this.quorums.get(queue)?.returned.add(message.properties.messageId);
    return true;
  }

  private fitPublish(step: StepOf<"publish">, line: Line): Step {
    const queues = [...this.client.queues.values()];
    const hasQuorum = queues.some(({ queue }) => this.isQuorum(queue));
    const options = { ...step.options };
    // RabbitMQ expires a message only at the head of its queue, and in a quorum queue only by a timer.
    const couldLinger = hasQuorum || line.mode === "tx" || queues.some(({ ready }) => ready > 0);
    if (options.expiration === "0" && couldLinger) options.expiration = FOREVER;
    // RabbitMQ's quorum queues serve high and normal priority two to one, and Warren strictly.
    if (hasQuorum && options.priority) options.priority = Math.min(options.priority, 4);
    // Whether a waiting consumer takes a message before a more urgent one arrives is a race.
    if (line.mode === "tx") options.priority = undefined;
    // A copy would race with the dead letter that the original causes.
    if (step.key.endsWith("dead")) options.CC = options.BCC = undefined;
    return { ...step, options };
  }

  private fitConsume(step: StepOf<"consume">, line: Line): Step | undefined {
    if (line.globalPrefetch > 0 && line.consumers.size > 0) return undefined;
    const rivals = this.client.openLines
      .flatMap((each) => [...each.consumers.values()])
      .filter(({ queue }) => queue === step.queue);
    // The brokers differ in where a consumer rejoins the round after its prefetch was full. Priorities settle that.
    const isLimited = (line.prefetch > 0 && !step.noAck) || line.globalPrefetch > 0;
    let { priority } = step;
    while (rivals.some((rival) => rival.priority === priority && (isLimited || rival.prefetch > 0))) priority--;
    return { ...step, priority };
  }
}
