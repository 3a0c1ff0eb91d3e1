import type { Client } from "../clients/client.js";
import { connectClient, connectRouting } from "../clients/connect.js";
import { nowUs } from "./body.js";
import { openSender, type Plan, type Sender } from "./senders.js";
import { type Arrivals, type Span, Tally } from "./tally.js";

const CONNECTS_AT_ONCE = 20;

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
    for (let left = count; left > 0; left -= CONNECTS_AT_ONCE) {
      const opening = Array.from({ length: Math.min(left, CONNECTS_AT_ONCE) }, () => connectClient(this.plan.endpoint));
      this.#clients.push(...(await Promise.all(opening)));
    }
  }

  /** Starts one consumer on each of the first `count` queues, and resolves with the time at which it began to. */
  async consume(count = this.plan.topology.queues.length): Promise<number> {
    const { workload, topology } = this.plan;
    await this.hold(workload.connections);
    const startedAtUs = nowUs();
    for (const [index, { name }] of topology.queues.slice(0, count).entries()) {
      const client = this.#clients[index % this.#clients.length] as Client;
      await client.consume(name, workload.prefetch, (body) => this.#tally?.record(body, index) ?? "ack");
    }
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
