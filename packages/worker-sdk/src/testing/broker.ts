import { setTimeout as sleep } from "node:timers/promises";
import { type QueueStatistics, WarrenError } from "@warrenmq/base";
import { CONNECT_RULES, type ConnectOptions, connect } from "../connect.js";
import type { Connection } from "../connection.js";
import { type CloseOptions, graceOf } from "../consuming/settings.js";
import { checkOptions, integer } from "../options.js";
import type { TestControls } from "../redis/test-controls.js";
import { startRedisServer } from "./redis-server.js";

export interface IdleOptions {
  /** Default 4,000, so that it can name the busy queue before a test's usual five seconds are up. */
  readonly timeoutMs?: number;
}

/** A connection to a broker of its own, which ends when this closes. */
export interface TestBroker extends Connection {
  /** For `connect`, `WARREN_URL` and `mqctl`. */
  readonly url: string;
  /** Resolves once consumers have settled all that they can be given now, and all that this has led to. */
  idle(options?: IdleOptions): Promise<void>;
  /** Makes every delayed, postponed and retrying message due now, in the order in which they were due. */
  skipDelays(): Promise<void>;
}

const POLL_MS = 5;
const GRACE_MS = 1000;

function isBusy({ consumers, paused, ready, keyBlocked, unacked }: QueueStatistics): boolean {
  return consumers > 0 && (unacked > 0 || (!paused && ready > keyBlocked));
}

async function untilIdle(controls: TestControls, timeoutMs: number): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  // Queues are not counted at one instant, so a message could slip between two. Two equal looks rule that out.
  for (let previous: string | undefined; ; await sleep(POLL_MS)) {
    const { queues, isForwarding } = await controls.look();
    const busy = queues.filter(([, counts]) => isBusy(counts));
    const totals = JSON.stringify(queues.map(([, counts]) => ({ ...counts, oldestAgeMs: 0 })));
    const isQuiet = busy.length === 0 && !isForwarding;
    if (isQuiet && totals === previous) return;
    if (performance.now() > deadline) {
      const causes = busy.map(([name, { ready, unacked }]) => `'${name}' has ${ready} ready and ${unacked} unacked`);
      throw new WarrenError(
        "timeout",
        `Not idle after ${timeoutMs} ms: ${causes.join(", ") || "messages keep moving"}`,
      );
    }
    previous = isQuiet ? totals : undefined;
  }
}

/** Starts a real, empty broker on a `redis-server` of its own, and connects to it. */
export async function startBroker(options: ConnectOptions = {}): Promise<TestBroker> {
  checkOptions("startBroker", options, CONNECT_RULES);
  // The engine loads while Redis starts.
  const [server, { TestControls }] = await Promise.all([startRedisServer(), import("../redis/test-controls.js")]);
  await using opening = new AsyncDisposableStack();
  opening.defer(server.stop);
  const controls = opening.adopt(await TestControls.open(server.url, options.vhost ?? "/"), (it) => it.close());
  const connection = await connect(server.url, options);
  const closeConnection = connection.close.bind(connection);
  const rest = opening.move();
  let closing: Promise<void> | undefined;
  return Object.assign(connection, {
    url: server.url,
    async idle(idleOptions: IdleOptions = {}): Promise<void> {
      checkOptions("idle", idleOptions, { timeoutMs: integer(1) });
      await connection.flush();
      await untilIdle(controls, idleOptions.timeoutMs ?? 4000);
    },
    async skipDelays(): Promise<void> {
      await connection.flush();
      await controls.skipDelays();
    },
    async close(closeOptions: CloseOptions = {}): Promise<void> {
      const graceMs = graceOf(closeOptions, GRACE_MS);
      closing ??= closeConnection({ graceMs }).finally(() => rest.disposeAsync());
      return closing;
    },
  });
}
