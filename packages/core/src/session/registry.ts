import type { Link, RedisClient, RunOptions } from "@warrenmq/redis";
import { scripts } from "../generated/scripts.js";
import { presenceChannel, registryKeys } from "../keys.js";

/** The higher takes the duty. Both are above those of 0.1.0, whose keeper does not see the queues' own outboxes. */
const WORKER_RANK = 2;
const SERVER_RANK = 3;

export interface SessionDescription {
  readonly role: "server" | "worker" | "tool";
  readonly name: string;
  readonly host: string;
  readonly pid: number;
  readonly startedAt: number;
}

export interface Patrol {
  readonly isOnDuty: boolean;
  readonly sessions: number;
  /** How many sessions have ever ended. */
  readonly departures: number;
}

/** The typed caller of lua/functions/sessions.lua. */
export class SessionRegistry {
  constructor(private readonly redis: RedisClient) {}

  async join(session: string, description: SessionDescription): Promise<void> {
    await this.call("join", session, { durable: true }, () => [JSON.stringify(description)]);
  }

  /** Says whether the session is still alive. */
  async renew(session: string): Promise<boolean> {
    return (await this.call("renew", session, {})) === 1;
  }

  async leave(session: string, timeoutMs: number): Promise<void> {
    await this.call("leave", session, { timeoutMs });
  }

  async list(): Promise<Map<string, SessionDescription>> {
    const rows = (await this.call("list", "", {})) as Buffer[];
    const sessions = new Map<string, SessionDescription>();
    for (let index = 0; index < rows.length; index += 2) {
      sessions.set(String(rows[index]), JSON.parse(String(rows[index + 1])));
    }
    return sessions;
  }

  /** `wasDisturbed` says, on each attempt, whether the caller has just had trouble reaching Redis. */
  async patrol(session: string, isServer: boolean, wasDisturbed: () => boolean, onRetry: () => void): Promise<Patrol> {
    const reply = await this.call("patrol", session, { onRetry }, (link) => [
      link.address,
      link.runId,
      Number(wasDisturbed()),
      isServer ? SERVER_RANK : WORKER_RANK,
    ]);
    const [onDuty, sessions, departures] = reply as [number, number, number];
    return { isOnDuty: onDuty === 1, sessions, departures };
  }

  private call(
    operation: string,
    session: string,
    options: RunOptions,
    extra: (link: Link) => (string | number)[] = () => [],
  ): Promise<unknown> {
    return this.redis.run(registryKeys[0], options, (link) =>
      link.evaluate(scripts.sessions, registryKeys, [operation, session, presenceChannel(""), ...extra(link)]),
    );
  }
}
