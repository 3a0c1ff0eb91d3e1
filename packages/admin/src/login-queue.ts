import { isIPv6 } from "node:net";
import { WarrenError } from "@warrenmq/base";

const MAX_WAITING = 1024;
/** By then the client has given up. */
const MAX_WAIT_MS = 10_000;
const MAX_REMEMBERED_TURNS = 4096;

interface Waiter {
  readonly source: string;
  /** The source and the user name together. */
  readonly account: string;
  readonly since: number;
  run(): Promise<void>;
  refuse(error: WarrenError): void;
}

/** One IPv6 host can use any address in its /64. */
function sourceOf(address: string): string {
  if (!isIPv6(address) || address.includes(".")) return address;
  const [head = [], tail = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  return [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail].slice(0, 4).join(":");
}

/**
 * Runs password checks one at a time, so that wrong passwords cost one core at most and leave the thread pool free.
 *
 * Sources take turns, and within a source user names do. Among equals the newest goes first: its client is the
 * likeliest to be there still, and it need not wait out a flood from its own address, as behind a proxy.
 */
export class LoginQueue {
  /** Oldest first. */
  #waiting: Waiter[] = [];
  /** When each source and account was last served. */
  readonly #turns = new Map<string, number>();
  #turn = 0;
  #isRunning = false;

  /** Rejects with "blocked" if the check loses its place. */
  add<Result>(address: string, user: string, check: () => Promise<Result>): Promise<Result> {
    const source = sourceOf(address);
    return new Promise((resolve, refuse) => {
      const run = (): Promise<void> => check().then(resolve, refuse);
      this.#waiting.push({ source, account: `${source} ${user}`, since: performance.now(), run, refuse });
      if (this.#waiting.length > MAX_WAITING) this.#dropFromBusiestSource();
      if (!this.#isRunning) void this.#runAll();
    });
  }

  async #runAll(): Promise<void> {
    this.#isRunning = true;
    for (let next = this.#take(); next; next = this.#take()) await next.run();
    this.#turns.clear();
    this.#isRunning = false;
  }

  #take(): Waiter | undefined {
    const deadline = performance.now() - MAX_WAIT_MS;
    while (this.#waiting[0] && this.#waiting[0].since < deadline) this.#drop(0);
    if (this.#waiting.length === 0) return undefined;
    const lead = (a: string, b: string): number => (this.#turns.get(a) ?? 0) - (this.#turns.get(b) ?? 0);
    const next = this.#waiting.reduce((older, newer) =>
      (lead(older.source, newer.source) || lead(older.account, newer.account)) < 0 ? older : newer,
    );
    this.#waiting = this.#waiting.filter((waiter) => waiter !== next);
    if (this.#turns.size >= MAX_REMEMBERED_TURNS) this.#turns.clear();
    this.#turns.set(next.source, ++this.#turn).set(next.account, this.#turn);
    return next;
  }

  #dropFromBusiestSource(): void {
    const counts = new Map<string, number>();
    for (const { source } of this.#waiting) counts.set(source, (counts.get(source) ?? 0) + 1);
    const most = Math.max(...counts.values());
    this.#drop(this.#waiting.findIndex(({ source }) => counts.get(source) === most));
  }

  #drop(index: number): void {
    const [waiter] = this.#waiting.splice(index, 1);
    waiter?.refuse(new WarrenError("blocked", "too many logins are waiting to be checked; try again shortly"));
  }
}
