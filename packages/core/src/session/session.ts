import { once } from "node:events";
import { hostname } from "node:os";
import { Worker } from "node:worker_threads";
import { type Logger, randomToken, WarrenError } from "@warrenmq/base";
import type { RedisClient } from "@warrenmq/redis";
import type { HeartbeatData } from "./heartbeat-thread.js";
import { type SessionDescription, SessionRegistry } from "./registry.js";
import type { StallWatch } from "./stall-watch.js";

const START_TIMEOUT_MS = 60_000;
const LEAVE_TIMEOUT_MS = 2000;

/**
 * This process as Redis knows it to be alive, under which it holds deliveries and exclusive queues. It starts when first needed.
 * If Redis ends it, as after a long freeze or partition, all of that is taken away and the next need starts another.
 */
export class Session {
  readonly registry: SessionRegistry;
  private starting: Promise<string> | undefined;
  private current: { readonly id: string; readonly heartbeat: Worker } | undefined;
  private readonly listeners = { started: new Set<() => void>(), lost: new Set<() => void>() };
  private isClosed = false;

  constructor(
    private readonly redis: RedisClient,
    private readonly identity: Pick<SessionDescription, "role" | "name">,
    private readonly logger: Logger,
  ) {
    this.registry = new SessionRegistry(redis);
  }

  /** Resolves to the session's id. */
  start(): Promise<string> {
    if (this.isClosed) return Promise.reject(new WarrenError("closed", "The connection to Redis was closed"));
    this.starting ??= this.begin().catch((error: unknown) => {
      this.starting = undefined;
      throw error;
    });
    return this.starting;
  }

  /** Returns what stops the listener. */
  on(event: "started" | "lost", listener: () => void): () => void {
    this.listeners[event].add(listener);
    return () => this.listeners[event].delete(listener);
  }

  /** Has the session's thread hand back what a subscription has read ahead, should the event loop be blocked. */
  watchForStall(watch: StallWatch): void {
    this.current?.heartbeat.postMessage(watch);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const { current } = this;
    if (!current) return;
    this.current = undefined;
    // If Redis is away, the vanished presence ends the session once it is back.
    await Promise.allSettled([this.registry.leave(current.id, LEAVE_TIMEOUT_MS), current.heartbeat.terminate()]);
  }

  private async begin(): Promise<string> {
    const id = randomToken();
    const workerData: HeartbeatData = { url: this.redis.url, session: id };
    // The application's own flags, such as loaders, are not meant for this thread.
    const heartbeat = new Worker(new URL("./heartbeat-thread.js", import.meta.url), { workerData, execArgv: [] });
    heartbeat.on("error", (error) => this.logger.error({ err: error }, "The session's heartbeat failed"));
    heartbeat.on("exit", () => this.lose(heartbeat));
    heartbeat.unref();
    try {
      await once(heartbeat, "message", { signal: AbortSignal.timeout(START_TIMEOUT_MS) }).catch((cause: Error) => {
        throw new WarrenError("unavailable", `Could not start a session: ${cause.message}`, { cause });
      });
      await this.registry.join(id, { ...this.identity, host: hostname(), pid: process.pid, startedAt: Date.now() });
      if (this.isClosed) throw new WarrenError("closed", "The connection to Redis was closed");
    } catch (error) {
      await heartbeat.terminate();
      throw error;
    }
    heartbeat.postMessage("joined");
    this.current = { id, heartbeat };
    for (const listener of this.listeners.started) listener();
    return id;
  }

  private lose(heartbeat: Worker): void {
    if (this.current?.heartbeat !== heartbeat) return;
    this.logger.warn({ session: this.current.id }, "This process was taken for dead; its deliveries go to others");
    this.current = undefined;
    this.starting = undefined;
    for (const listener of [...this.listeners.lost]) listener();
  }
}
