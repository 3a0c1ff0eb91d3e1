import { type ChildProcess, fork } from "node:child_process";
import { endProcess } from "@warrenmq/testkit";
import type { Load } from "./load.js";
import type { Plan } from "./senders.js";

export interface Call {
  readonly id: number;
  readonly method: keyof Load;
  readonly args: readonly unknown[];
}

export interface Reply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}

const CALL_TIMEOUT_MS = 300_000;

/** A `Load` in a process of its own. */
export class LoadProcess {
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #calls = 0;

  constructor(plan: Plan) {
    this.#child = fork(new URL("main.js", import.meta.url));
    this.#child.on("message", (reply: Reply) => this.#waiting.get(reply.id)?.(reply));
    this.#child.on("exit", () => this.#failAll("a load process ended"));
    this.#child.on("error", (error) => this.#failAll(error.message));
    this.#child.send(plan);
  }

  get pid(): number {
    return Number(this.#child.pid);
  }

  async call<M extends keyof Load>(method: M, ...args: Parameters<Load[M]>): Promise<Awaited<ReturnType<Load[M]>>> {
    const id = this.#calls++;
    const deadline = setTimeout(() => this.#failAll(`${method} did not end`), CALL_TIMEOUT_MS);
    const { value, error } = await new Promise<Reply>((resolve) => {
      this.#waiting.set(id, resolve);
      this.#child.send({ id, method, args } satisfies Call);
    });
    clearTimeout(deadline);
    this.#waiting.delete(id);
    if (error !== undefined) throw new Error(error);
    return value as Awaited<ReturnType<Load[M]>>;
  }

  async stop(): Promise<void> {
    await this.call("close").catch(() => {});
    await endProcess(this.#child);
  }

  #failAll(error: string): void {
    for (const [id, answer] of this.#waiting) answer({ id, error });
  }
}
