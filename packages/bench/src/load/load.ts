import type { Client, QueuePlan } from "../clients/client.js";
import { connectClient, connectRouting } from "../clients/connect.js";
import { nowUs } from "./body.js";
import { openSender, type Plan, type Sender } from "./senders.js";
import { type Arrivals, type Span, Tally } from "./tally.js";

const STARTS_AT_ONCE = 10;

async function inBatches(count: number, start: (index: number) => Promise<unknown>): Promise<void> {
  for (let first = 0; first < count; first += STARTS_AT_ONCE) {
    await Promise.all(Array.from({ length: Math.min(STARTS_AT_ONCE, count - first) }, (_, at) => start(first + at)));
  }
}

/** What a load process does on request. One sends and another receives, so that neither waits for the other's thread. */
export class Load {
  readonly #clients: Client[] = [];
  #sender: Sender | undefined;
  #tally: Tally | undefined;

  constructor(private readonly plan: Plan) {}

  async openSender(): Promise<void> {
    this.#sender = await openSender(this.plan);
  }

  async send(span: Span): Promise<{ startedAtUs: number; endedAtUs: number }> {
    if (!this.#sender) throw new Error("openSender comes before send");
    const startedAtUs = nowUs();
    await this.#sender(span);
    return { startedAtUs, endedAtUs: nowUs() };
  }

  /** Opens connections, each with a channel, and keeps them. */
  async hold(count: number): Promise<void> {
    await inBatches(count, async () => this.#clients.push(await connectClient(this.plan.endpoint)));
  }

  /** Starts one consumer on each of `count` queues from `first` on, and resolves with the time at which it began to. */
  async consume(count = this.plan.topology.queues.length, first = 0): Promise<number> {
    const { workload, topology } = this.plan;
    await this.hold(workload.connections);
    const startedAtUs = nowUs();
    await inBatches(count, (index) => {
      const client = this.#clients[index % this.#clients.length] as Client;
      const { name } = topology.queues[first + index] as QueuePlan;
      return client.consume(name, workload.prefetch, (body) => this.#tally?.record(body, index) ?? "ack");
    });
    return startedAtUs;
  }

  async echo(): Promise<void> {
    const client = await connectRouting(this.plan.endpoint);
    this.#clients.push(client);
    for (const { name } of this.plan.topology.queues) await client.echo(name);
  }

  async expect(span: Span): Promise<void> {
    this.#tally = new Tally(this.plan.workload, span);
  }

  async arrivals(): Promise<Arrivals> {
    if (!this.#tally) throw new Error("expect comes before arrivals");
    return this.#tally.complete;
  }

  async close(): Promise<void> {
    await Promise.all(this.#clients.splice(0).map((client) => client.close()));
  }
}
