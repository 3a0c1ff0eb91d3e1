// Keeps a sequence to what has one right outcome. Each rule is a listed difference or a race within RabbitMQ itself.
import type { Client } from "./client.js";
import type { Held, Line } from "./line.js";
import type { Step, StepOf, Table } from "./step.js";

const FOREVER = "600000";

function canOverflow(table: Table): boolean {
  return hasLengthLimit(table) || table["x-message-ttl"] === 0;
}

function hasLengthLimit(table: Table): boolean {
  return "x-max-length" in table || "x-max-length-bytes" in table;
}

/** Watches the reference client, and fits each step to the state that it is in. */
export class Comparable {
  /** For each quorum queue, its messages in order of first delivery, and those of them that were put back. */
  private readonly quorums = new Map<string, { order: string[]; returned: Set<string> }>();
  private holdings = new Map<Line, readonly Held[]>();
  /** Channels whose uncommitted messages might be routed otherwise by now. */
  private readonly rerouted = new Set<Line>();
  private queueNames = "";

  constructor(private readonly client: Client) {}

  /** The step, perhaps changed, or undefined to leave it out. */
  fit(step: Step, line: Line): Step | undefined {
    const everything = (each: Line): Held[] => [...each.unsettled, ...each.uncommitted.map(({ held }) => held)];
    this.holdings = new Map(this.client.openLines.map((each) => [each, everything(each)]));
    this.noteRerouting(step);
    switch (step.do) {
      case "publish":
        return this.fitPublish(step, line);
      case "consume":
        return this.fitConsume(step, line);
      case "get":
        // RabbitMQ refuses this, and Warren does not.
        return this.isQuorum(step.queue) && this.isSingleActive(step.queue) ? undefined : step;
      case "declareQueue":
        // Of a message that is over the limit and has a TTL of 0, RabbitMQ may say `maxlen` and Warren says `expired`.
        if (step.arguments["x-message-ttl"] === 0 && hasLengthLimit(step.arguments)) {
          return this.fit({ ...step, arguments: { ...step.arguments, "x-message-ttl": Number(FOREVER) } }, line);
        }
        return this.fitRedeclare(this.withoutQuorumCycle(step));
      case "deleteQueue":
        // RabbitMQ's quorum queues refuse both conditions.
        if (this.isQuorum(step.queue)) return { ...step, ifEmpty: false, ifUnused: false };
        // Here and for a bind: of two faults in one method, either may be named.
        return { ...step, ifUnused: step.ifUnused && !step.ifEmpty };
      case "bindQueue":
        return step.arguments["x-match"] === "some" && this.client.queues.get(step.destination)?.exclusive
          ? undefined
          : step;
      case "qos":
        // Which of several consumers gets a shared credit is a race.
        if (step.global && line.consumers.size > 1) return undefined;
        // RabbitMQ counts a held basic.get against the limit, and never gives that credit back.
        if (step.global && this.holdings.get(line)?.some(({ taker }) => taker === "get")) return undefined;
        return step.global && [...line.consumers.values()].some(({ queue }) => this.isQuorum(queue)) ? undefined : step;
      case "ack":
      case "nack":
      case "reject": {
        const chosen = line.chosenBy(step);
        const requeues = step.do !== "ack" && step.requeue;
        // Under a shared limit, RabbitMQ may spend the freed credit before the message is back.
        if (requeues && line.globalPrefetch > 0) return undefined;
        // Warren also dead-letters one consumer's messages at a time.
        const isMixed = chosen.some((held) =>
          chosen.some(({ queue, taker }) => queue === held.queue && taker !== held.taker),
        );
        if (step.do === "nack" && !requeues && isMixed) return undefined;
        return chosen.length > 0 && (!requeues || line.mode === "tx" || this.putBack(chosen)) ? step : undefined;
      }
      case "recover":
        return line.globalPrefetch === 0 && this.putBack(line.unsettled) ? step : undefined;
      case "commit":
      case "rollback":
        if (step.do === "commit" && (this.rerouted.has(line) || !this.isCommitComparable(line)))
          return { ...step, do: "rollback" };
        // Outside a transaction these only close the channel, which need not happen so often.
        return line.mode === "tx" || this.client.step % 8 === 0 ? step : undefined;
      default:
        return step;
    }
  }

  /** Takes in what the step did. False if the outcome cannot be compared, which ends the sequence. */
  review(): boolean {
    const dropped = [...this.holdings].flatMap(([line, held]) => (line.isOpen ? [] : held));
    // RabbitMQ's quorum queues deliver to a closing channel's other consumers, and count that. And Warren takes one
    // consumer's messages back before the other's going deletes an auto-delete queue.
    const closing = [...this.holdings.keys()].flatMap((line) => (line.isOpen ? [] : [...line.consumers]));
    const bounces = ({ queue, taker }: Held): boolean =>
      (this.isQuorum(queue) || this.client.queues.get(queue)?.autoDelete === true) &&
      closing.some(([tag, consumer]) => consumer.queue === queue && tag !== taker);
    return !dropped.some(bounces) && this.putBack(dropped);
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
    return this.client.isQuorum(queue);
  }

  private isSingleActive(queue: string): boolean {
    return this.client.queues.get(queue)?.arguments["x-single-active-consumer"] === true;
  }

  private consumersOf(queue: string): (StepOf<"consume"> & { prefetch: number })[] {
    return this.client.openLines.flatMap((line) => [...line.consumers.values()]).filter((each) => each.queue === queue);
  }

  /**
   * Whether a waiting consumer or a limit would tell the brokers apart. RabbitMQ applies drop-head before it offers requeued
   * messages, and Warren after; and Warren returns what several consumers held one consumer at a time.
   */
  private isOfferedDifferently(queue: string, returned: readonly Held[]): boolean {
    const known = this.client.queues.get(queue);
    if (!known) return false;
    const isMixed = returned.some(({ taker }) => taker !== returned[0]?.taker);
    if (this.consumersOf(queue).length === 0) return isMixed && "x-max-length-bytes" in known.arguments;
    if (isMixed) return true;
    const { "x-overflow": overflow = "drop-head", "x-max-length": most, "x-max-length-bytes": bytes } = known.arguments;
    return overflow === "drop-head" && (bytes !== undefined || known.ready + returned.length > Number(most));
  }

  /** Whether the message has expired, and RabbitMQ might put it back behind one that has not. */
  private couldLinger({ queue, message }: Held): boolean {
    if (message.properties.expiration !== "0") return false;
    const neighbours = [...this.holdings.values()].flat().filter((held) => held.queue === queue);
    return neighbours.some((held) => held.message.properties.expiration !== "0");
  }

  /** RabbitMQ's quorum queues redeliver in order of return, and Warren in the first order. Says whether they agree. */
  private putBack(deliveries: readonly Held[]): boolean {
    if (deliveries.some((held) => this.couldLinger(held))) return false;
    const ofQueue = (name: string): Held[] => deliveries.filter(({ queue }) => queue === name);
    if (deliveries.some(({ queue }) => this.isOfferedDifferently(queue, ofQueue(queue)))) return false;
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

  /** RabbitMQ routes a transaction's messages as they come, and Warren at the commit. */
  private noteRerouting(step: Step): void {
    const names = [...this.client.queues.keys()].join();
    const reroutes = names !== this.queueNames || /^(bind|unbind|declareExchange|delete)/.test(step.do);
    this.queueNames = names;
    for (const line of this.client.openLines) {
      if (line.uncommittedPublishes === 0) this.rerouted.delete(line);
      else if (reroutes) this.rerouted.add(line);
    }
  }

  /** A commit's requeues race with each other, and with its publishes. */
  private isCommitComparable({ uncommitted, uncommittedPublishes }: Line): boolean {
    const requeued = uncommitted.filter(({ requeue }) => requeue).map(({ held }) => held);
    return requeued.length === 0 || (requeued.length === 1 && uncommittedPublishes === 0 && this.putBack(requeued));
  }

  /** RabbitMQ carries a delivery count round a dead-letter cycle, and Warren starts it afresh. */
  private withoutQuorumCycle(step: StepOf<"declareQueue">): StepOf<"declareQueue"> {
    const tables = [...this.client.queues.values(), step].map((queue) => queue.arguments);
    const isCycle = tables.some((table) => table["x-dead-letter-exchange"] === "");
    if (!isCycle || !tables.some((table) => table["x-queue-type"] === "quorum" && table["x-dead-letter-exchange"]))
      return step;
    const { "x-dead-letter-exchange": _, "x-dead-letter-routing-key": __, ...rest } = step.arguments;
    return { ...step, arguments: rest };
  }

  /** Of several arguments that differ, either may be named, so a redeclare changes one at most. */
  private fitRedeclare(step: StepOf<"declareQueue">): Step {
    const current = this.client.queues.get(step.queue)?.arguments;
    if (!current) return step;
    const changed = Object.keys({ ...step.arguments, ...current }).filter(
      (name) => current[name] !== step.arguments[name],
    );
    const name = changed[this.client.step % (changed.length + 1)];
    return { ...step, arguments: name ? { ...current, [name]: step.arguments[name] } : current };
  }

  private fitPublish(step: StepOf<"publish">, line: Line): Step {
    const queues = [...this.client.queues.values()];
    const hasQuorum = queues.some(({ queue }) => this.isQuorum(queue));
    const options = { ...step.options };
    // RabbitMQ expires a message only at the head of its queue, and in a quorum queue only by a timer.
    const couldLinger = hasQuorum || line.mode === "tx" || queues.some(({ ready }) => ready > 0);
    const couldBeDropped = queues.some((queue) => hasLengthLimit(queue.arguments));
    if (options.expiration === "0" && (couldLinger || couldBeDropped)) options.expiration = FOREVER;
    // RabbitMQ's quorum queues serve high and normal priority two to one, and Warren strictly.
    if (hasQuorum && options.priority) options.priority = Math.min(options.priority, 4);
    // Whether a waiting consumer takes a message before a more urgent one arrives is a race.
    if (line.mode === "tx") options.priority = undefined;
    // A copy would race with the dead letter that the original causes.
    if (step.key.endsWith("dead")) options.CC = options.BCC = undefined;
    // A message with a fault of its own goes to an exchange that has none.
    const isFaulty = options.userId || options.headers?.CC || /\D/.test(`${options.expiration ?? ""}`);
    // A burst would race with its own dead letters on their way round.
    const overflowing = queues.filter(
      ({ arguments: table }) => "x-dead-letter-exchange" in table && canOverflow(table),
    );
    return {
      ...step,
      options,
      exchange: isFaulty ? "" : step.exchange,
      count: overflowing.length > 1 ? 1 : step.count,
    };
  }

  private fitConsume(step: StepOf<"consume">, line: Line): Step | undefined {
    // RabbitMQ's quorum queues refuse a shared limit, and choose their single active consumer by priority.
    if (line.globalPrefetch > 0 && (line.consumers.size > 0 || this.isQuorum(step.queue))) return undefined;
    if (this.isQuorum(step.queue) && this.isSingleActive(step.queue)) return { ...step, priority: 0, exclusive: false };
    const rivals = this.consumersOf(step.queue);
    // RabbitMQ's quorum queues give a no-ack consumer a small prefetch, so its share is a race.
    if (this.isQuorum(step.queue) && rivals.some((rival) => rival.noAck || step.noAck)) return undefined;
    // For the same reason, a burst can overflow there.
    const table = this.client.queues.get(step.queue)?.arguments ?? {};
    if (this.isQuorum(step.queue) && step.noAck && canOverflow(table)) return undefined;
    // The brokers differ in where a consumer rejoins the round after its prefetch was full. Priorities settle that.
    const isLimited = (line.prefetch > 0 && !step.noAck) || line.globalPrefetch > 0;
    let { priority } = step;
    while (rivals.some((rival) => rival.priority === priority && (isLimited || rival.prefetch > 0))) priority--;
    // RabbitMQ's quorum queues ignore the exclusive flag, and Warren honours it.
    return { ...step, priority, exclusive: step.exclusive && !this.isQuorum(step.queue) };
  }
}
