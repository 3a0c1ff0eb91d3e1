import { setTimeout as sleep } from "node:timers/promises";
import { WarrenError } from "@warrenmq/base";
import { Discovery } from "./discovery.js";
import type { DeploymentKind } from "./durability.js";
import { identify } from "./link.js";
import { type Access, NodeConnection } from "./node-connection.js";
import { type Fields, isPassing, LinkError } from "./replies.js";
import type { Endpoint } from "./url.js";
import { askClusterNode, askSentinel, type View, viewOfOne } from "./views.js";

const RETRY_MS = 100;
const GREETED = "has been greeted";

export interface Location {
  readonly kind: DeploymentKind;
  readonly view: View;
  readonly discovery: Discovery | undefined;
  /** The connection that was greeted, where that is known to be the one primary's. */
  readonly connection?: NodeConnection;
}

interface Greeting {
  readonly endpoint: Endpoint;
  readonly connection: NodeConnection;
  readonly info: Fields;
}

/** Finds out what a URL points at. Fails at once if nothing is there, and waits only for a Redis that is mending. */
export async function locate(access: Access, timeoutMs: number): Promise<Location> {
  const deadline = performance.now() + timeoutMs;
  const { seeds, sentinel } = access.target;
  let discovery: Discovery | undefined;
  const remainingMs = (): number => Math.min(Math.max(deadline - performance.now(), RETRY_MS), 2 ** 31 - 1);
  const pauseAfter = async (error: unknown): Promise<void> => {
    if (!isPassing(error) || (error instanceof LinkError && error.refused) || performance.now() > deadline) throw error;
    await sleep(RETRY_MS);
  };

  try {
    if (sentinel) {
      discovery = new Discovery({ ...access, login: sentinel.login, db: 0 }, askSentinel(sentinel.masterName));
      for (;;) {
        const view = await discovery.ask(remainingMs(), seeds).catch(explainSentinelLogin);
        const primaries = view.ranges.map((range) => range.primary);
        try {
          const { connection } = await greet(primaries, access, Math.min(remainingMs(), 2000));
          connection.drop(GREETED);
          return { kind: "sentinel", view, discovery };
        } catch (error) {
          await pauseAfter(error);
        }
      }
    }

    const { endpoint, connection, info } = await greet(seeds, access, remainingMs());
    const mode = info.redis_mode ?? info.server_mode;
    if (mode !== "cluster" && info.role === "master" && seeds.length === 1) {
      return { kind: "single", view: viewOfOne(endpoint), discovery, connection };
    }
    connection.drop(GREETED);
    const { address } = connection;
    if (mode === "sentinel") {
      throw new LinkError(`Redis at ${address} is a Sentinel: use redis+sentinel://${address}/MASTER_NAME`);
    }
    if (mode !== "cluster") {
      if (seeds.length > 1) throw new LinkError(`Redis at ${address} is not in a Cluster, so the URL takes one host`);
      throw new LinkError(`Redis at ${address} is a replica: use its primary, ${info.master_host}:${info.master_port}`);
    }
    discovery = new Discovery(access, askClusterNode);
    for (;;) {
      try {
        const view = await discovery.ask(remainingMs(), [endpoint]);
        if (view.ranges.length > 0) return { kind: "cluster", view, discovery };
        throw new LinkError(`Redis at ${address} is in a Cluster that has no slots assigned`);
      } catch (error) {
        await pauseAfter(error);
      }
    }
  } catch (error) {
    discovery?.close();
    throw new WarrenError("unavailable", (error as Error).message, { cause: error });
  }
}

function explainSentinelLogin(error: Error): never {
  if (!/needs a login|refused the login/.test(error.message)) throw error;
  const [culprit] = error.message.split(": ", 1);
  throw new LinkError(`${culprit}: a Sentinel's login goes in the URL's sentinelUsername and sentinelPassword options`);
}

/** Logs in to the first of `endpoints` to answer, and reads who it is. That connection is the caller's to end. */
async function greet(endpoints: readonly Endpoint[], access: Access, timeoutMs: number): Promise<Greeting> {
  const attempts = endpoints.map((endpoint) => ({ endpoint, connection: new NodeConnection(endpoint, access) }));
  let first: Greeting | undefined;
  const dropOthers = (): void => {
    const hint = access.target.tls ? "" : " (if it expects TLS, use rediss://)";
    const reason = `did not answer within ${Math.round(timeoutMs)} ms${hint}`;
    for (const { connection } of attempts) if (connection !== first?.connection) connection.drop(reason);
  };
  const timer = setTimeout(dropOthers, timeoutMs);
  try {
    first = await Promise.any(
      attempts.map(async ({ endpoint, connection }) => {
        await connection.opened;
        return { endpoint, connection, info: await identify(connection) };
      }),
    );
    return first;
  } catch (error) {
    const errors = (error as AggregateError).errors as LinkError[];
    throw errors.find((each) => each.refused) ?? errors[0];
  } finally {
    clearTimeout(timer);
    dropOthers();
  }
}
