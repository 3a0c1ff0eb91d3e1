import { type Channel, type ChannelModel, connect, type Message } from "amqplib";
import { type Held, Line, type Witness } from "./line.js";
import { type AmqpFailure, canonical, describeFailure } from "./observation.js";
import { connectionOf, type Step, type StepOf } from "./step.js";

const UNKNOWN_DELIVERY = { fields: { deliveryTag: 1_000_000 } } as Message;

interface Link {
  readonly model: ChannelModel;
  /** Channels for looking at queues, by queue, since a failed look closes its channel. */
  readonly probes: Map<string, Channel>;
}

/** Plays steps against one broker, and keeps what it was told since the last one began. */
export class Client implements Witness {
  step = 0;
  /** The queues that exist, as far as it knows. */
  readonly queues = new Map<string, StepOf<"declareQueue"> & { ready: number }>();
  /** Deliveries since the last step began. */
  taken: Held[] = [];
  private readonly links = new Map<number, Link>();
  private readonly lines = new Map<number, Line>();
  private readonly exchanges = new Set<string>();
  private seen: Record<string, unknown[]> = {};

  constructor(private readonly url: string) {}

  get openLines(): Line[] {
    return [...this.lines.values()].filter((line) => line.isOpen);
  }

  note(subject: string, event: unknown): void {
    this.seen[subject] = [...(this.seen[subject] ?? []), event];
  }

  onTaken(held: Held): void {
    this.taken.push(held);
  }

  /** Opens the channel, and its connection, if need be. */
  async line(number: number): Promise<Line> {
    let line = this.lines.get(number);
    if (!line?.isOpen) {
      const { model } = await this.link(connectionOf(number));
      line = new Line(await model.createChannel(), `channel ${number}`, this);
      this.lines.set(number, line);
    }
    return line;
  }

  async play(step: Step): Promise<void> {
    const line = await this.line(step.channel);
    this.step++;
    this.seen = {};
    this.taken = [];
    // A refusal is noted by the error listener of whatever it closes.
    const reply = await this.perform(line, step).catch((error) => (line.isOpen ? Promise.reject(error) : undefined));
    if (reply) this.note("reply", reply);
    if (["publish", "ack", "nack", "reject", "ackUnknown"].includes(step.do)) await roundTrip(line);
  }

  /** All that it was told in this step, and the state of the queues. */
  async view(looksAtQueues: boolean): Promise<string> {
    if (!looksAtQueues) return canonical(this.seen);
    const counts = await Promise.all(Array.from(this.queues.values(), (queue) => this.look(queue)));
    await Promise.all(this.openLines.filter((line) => line.consumers.size > 0).map(roundTrip));
    return canonical({ ...this.seen, queues: Object.fromEntries(counts.flatMap((entry) => (entry ? [entry] : []))) });
  }

  async cleanUp(): Promise<void> {
    await Promise.allSettled(Array.from(this.links.values(), ({ model }) => model.close()));
    this.links.clear();
    const { model } = await this.link(0);
    const channel = await model.createChannel();
    channel.on("error", () => {});
    for (const { queue, exclusive } of this.queues.values()) if (!exclusive) await channel.deleteQueue(queue);
    for (const exchange of this.exchanges) await channel.deleteExchange(exchange);
    await model.close();
  }

  isQuorum(queue: string): boolean {
    return this.queues.get(queue)?.arguments["x-queue-type"] === "quorum";
  }

  /** RabbitMQ's quorum queues count whoever holds a message as a consumer, and not those who wait to be active. */
  private counts(queue: string, reply: { messageCount: number; consumerCount: number }): string {
    return `${reply.messageCount} ready${this.isQuorum(queue) ? "" : `, ${reply.consumerCount} consumers`}`;
  }

  private async link(number: number): Promise<Link> {
    let link = this.links.get(number);
    if (!link) {
      const model = await connect(this.url, { noDelay: true });
      const forget = (): void => void (this.links.get(number)?.model === model && this.links.delete(number));
      model.on("error", (error) => this.note(`connection ${number}`, describeFailure(error)));
      model.on("error", forget).on("close", forget);
      link = { model, probes: new Map() };
      this.links.set(number, link);
    }
    return link;
  }

  private async look(known: StepOf<"declareQueue"> & { ready: number }): Promise<[string, string] | undefined> {
    const { queue } = known;
    const { model, probes } = await this.link(known.exclusive ? connectionOf(known.channel) : PROBING_CONNECTION);
    const probe = probes.get(queue) ?? (await model.createChannel()).on("error", () => probes.delete(queue));
    probes.set(queue, probe);
    try {
      const { messageCount, consumerCount } = await probe.checkQueue(queue);
      known.ready = messageCount;
      return [queue, this.counts(queue, { messageCount, consumerCount })];
    } catch (error) {
      if ((error as AmqpFailure).code !== 404) return [queue, describeFailure(error as AmqpFailure)];
      this.queues.delete(queue);
      return undefined;
    }
  }

  private async perform(line: Line, step: Step): Promise<unknown> {
    const { channel } = line;
    switch (step.do) {
      case "declareQueue": {
        const reply = await channel.assertQueue(step.queue, step);
        if (!this.queues.has(step.queue)) this.queues.set(step.queue, { ...step, ready: 0 });
        return this.counts(step.queue, reply);
      }
      case "checkQueue":
        return this.counts(step.queue, await channel.checkQueue(step.queue));
      case "purge":
        return channel.purgeQueue(step.queue);
      case "deleteQueue":
        return channel.deleteQueue(step.queue, step);
      case "declareExchange":
        await channel.assertExchange(step.exchange, step.type, step);
        return void this.exchanges.add(step.exchange);
      case "checkExchange":
        return channel.checkExchange(step.exchange);
      case "deleteExchange":
        return channel.deleteExchange(step.exchange, step);
      case "bindQueue":
      case "unbindQueue":
      case "bindExchange":
      case "unbindExchange":
        return channel[step.do](step.destination, step.source, step.key, step.arguments);
      case "publish":
        for (let index = 0; index < step.count; index++) line.publish(step, `m${this.step}.${index}`);
        return;
      case "get": {
        const message = await channel.get(step.queue, step);
        return message ? line.take(message, "get", step) : "empty";
      }
      case "consume":
        return this.consume(line, step);
      case "cancel": {
        const tag = [...line.consumers.keys()][step.pick % line.consumers.size] ?? "unknown";
        line.consumers.delete(tag);
        return channel.cancel(tag);
      }
      case "ack":
      case "nack":
      case "reject":
        return line.settle(step);
      case "ackUnknown":
        return channel.ack(UNKNOWN_DELIVERY);
      case "qos":
        line.globalPrefetch = step.global ? step.prefetch : 0;
        if (!step.global) line.prefetch = step.prefetch;
        return channel.prefetch(step.prefetch, step.global);
      case "recover":
        return line.recover();
      case "confirm":
      case "tx":
        line.mode = step.do;
        return line.call(step.do === "tx" ? 90 : 85, 10, { nowait: false });
      case "commit":
      case "rollback":
        return line.endTransaction(step.do);
      case "closeChannel":
        return channel.close();
      case "closeConnection":
        return this.links.get(connectionOf(step.channel))?.model.close();
    }
  }

  private consume(line: Line, step: StepOf<"consume">): Promise<unknown> {
    const consumerTag = `consumer ${this.step}`;
    line.consumers.set(consumerTag, { ...step, prefetch: step.noAck ? 0 : line.prefetch });
    const onMessage = (message: Message | null): void => {
      if (message) line.take(message, consumerTag, step);
      else if (line.consumers.delete(consumerTag)) this.note(consumerTag, "cancelled");
    };
    return line.channel.consume(step.queue, onMessage, { ...step, consumerTag });
  }
}

const PROBING_CONNECTION = -1;

/** Returns once the broker has dealt with all that was sent on the channel, or has closed it. */
async function roundTrip(line: Line): Promise<void> {
  if (line.isOpen) await line.channel.checkExchange("amq.direct").catch(() => {});
}
