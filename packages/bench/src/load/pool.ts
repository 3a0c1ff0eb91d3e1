import { LoadProcess } from "./process.js";
import type { Plan } from "./senders.js";

/** Keeps load processes between trials, each for one role and one client library, so that their code stays warm. */
export class LoadPool {
  readonly #idle = new Map<string, LoadProcess[]>();
  readonly #kinds = new Map<LoadProcess, string>();

  constructor(private readonly nodeArgs: readonly string[] = []) {}

  take(role: "sender" | "receiver", plan: Plan): LoadProcess {
    const kind = `${plan.endpoint.client} ${role}`;
    const load = this.#idle.get(kind)?.pop() ?? new LoadProcess(this.nodeArgs);
    this.#kinds.set(load, kind);
    load.assign(plan);
    return load;
  }

  /** Closes its connections. One that has failed may still be at work, so it is ended. */
  async giveBack(load: LoadProcess): Promise<void> {
    if (!load.hasFailed) await load.call("close").catch(() => {});
    if (load.hasFailed) return load.stop();
    const kind = String(this.#kinds.get(load));
    this.#idle.set(kind, [...(this.#idle.get(kind) ?? []), load]);
  }

  async stop(): Promise<void> {
    await Promise.all(Array.from(this.#kinds.keys(), (load) => load.stop()));
  }
}
