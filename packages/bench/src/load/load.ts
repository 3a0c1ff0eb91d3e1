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
  #plan!: Plan;
  #sender: Sender | undefined;
  #tally: Tally | undefined;
  #trickling = false;

  /** Comes first, and again for each trial that the process serves. */
  async assign(plan: Plan): Promise<void> {
    this.#plan = plan;
    this.#sender = undefined;
    this.#tally = undefined;
  }

  async openSender(): Promise<void> {
    this.#sender = await openSender(this.#plan, (client) => this.#keep(client));
  }

  async send(span: Span): Promise<{ startedAtUs: number; endedAtUs: number }> {
    if (!this.#sender) throw new Error("openSender comes before send");
    const startedAtUs = nowUs();
    await this.#sender(span);
    return { startedAtUs, endedAtUs: nowUs() };
  }

  /** Sends one message at a time until `endTrickle`, and resolves with the longest wait for a confirm, in ms. */
  async trickle(): Promise<number> {
    let longestUs = 0;
    for (this.#trickling = true; this.#trickling; ) {
      const { startedAtUs, endedAtUs } = await this.send({ first: 0, count: 1 });
      longestUs = Math.max(longestUs, endedAtUs - startedAtUs);
    }
    return longestUs / 1000;
  }

  async endTrickle(): Promise<void> {
    this.#trickling = false;
  }

  /** Opens connections, each with a channel, and keeps them. */
  async hold(count: number): Promise<void> {
    await inBatches(count, () => this.#keep(connectClient(this.#plan.endpoint)));
  }

  /** Starts `count` workers, dealt out over the queues from `first` on. Resolves with the time at which it began to. */
  async consume(
    count = Math.max(this.#plan.workload.workers, this.#plan.topology.queues.length),
    first = 0,
  ): Promise<number> {
    const { endpoint, workload, topology } = this.#plan;
    // A bridge passes a job's data on as JSON, which puts it in quotes.
    const quoted = workload.bridge === "from-bullmq" && endpoint.client !== "bullmq";
    await this.hold((workload.workerConnections ?? count) - this.#clients.length);
    const startedAtUs = nowUs();
    await inBatches(count, (index) => {
      const client = this.#clients[index % this.#clients.length] as Client;
      const queue = (first + index) % topology.queues.length;
      const { name } = topology.queues[queue] as QueuePlan;
      return client.consume(
        name,
        workload,
        (body) => this.#tally?.record(quoted ? body.subarray(1, -1) : body, queue) ?? "ack",
      );
    });
    return startedAtUs;
  }

  /** Stops the workers, and keeps their connections for the next `consume`. */
  async cancel(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.cancel()));
  }

  async echo(): Promise<void> {
    const client = await this.#keep(connectRouting(this.#plan.endpoint));
    for (const { name } of this.#plan.topology.queues) await client.echo(name);
  }

  async expect(span: Span): Promise<void> {
    this.#tally = new Tally(this.#plan.workload, span);
  }

  async arrivals(): Promise<Arrivals> {
    if (!this.#tally) throw new Error("expect comes before arrivals");
    return this.#tally.complete;
  }

  async close(): Promise<void> {
    await Promise.all(this.#clients.splice(0).map((client) => client.close()));
  }

  async #keep<C extends Client>(connecting: Promise<C>): Promise<C> {
    const client = await connecting;
    this.#clients.push(client);
    return client;
  }
}
