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

const CALL_TIMEOUT_MS = 120_000;

/** A `Load` in a process of its own. */
export class LoadProcess {
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #calls = 0;
  #plans = 0;
  #hasFailed = false;

  constructor(nodeArgs: readonly string[]) {
    this.#child = fork(new URL("main.js", import.meta.url), { execArgv: [...nodeArgs] });
    this.#child.on("message", (reply: Reply) => this.#waiting.get(reply.id)?.(reply));
    this.#child.on("exit", () => this.#failAll("a load process ended"));
    this.#child.on("error", (error) => this.#failAll(error.message));
  }

  get pid(): number {
    return Number(this.#child.pid);
  }

  /** Whether this is its first plan, so that its code is cold. */
  get isNew(): boolean {
    return this.#plans === 1;
  }

  get hasFailed(): boolean {
    return this.#hasFailed;
  }

  /** Calls run in order, and the next one fails if this did. */
  assign(plan: Plan): void {
    this.#plans++;
    this.call("assign", plan).catch(() => {});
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
    if (error === undefined) return value as Awaited<ReturnType<Load[M]>>;
    this.#hasFailed = true;
    throw new Error(error);
  }

  stop(): Promise<void> {
    return endProcess(this.#child, this.#hasFailed ? "SIGKILL" : "SIGTERM");
  }

  #failAll(error: string): void {
    this.#hasFailed = true;
    for (const [id, answer] of this.#waiting) answer({ id, error });
  }
}
