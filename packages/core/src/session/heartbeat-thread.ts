// Keeps a session alive from a thread of its own, so that a handler that blocks the event loop is not taken for dead.
import { parentPort, workerData } from "node:worker_threads";
import { RedisClient } from "@warrenmq/redis";
import { presenceChannel } from "../keys.js";
import { SessionRegistry } from "./registry.js";
import { type StallWatch, watchForStall } from "./stall-watch.js";

export interface HeartbeatData {
  readonly url: string;
  readonly session: string;
}

const RENEW_MS = 10_000;
/** Checks are most of what an idle fleet costs Redis, but one must come within the shortest grace, 3 s. */
const IDLE_CHECK_MS = 2500;
/** Without a presence, the session is a suspect and has a second to show itself. */
const RENEW_WHILE_ABSENT_MS = 200;

const { url, session } = workerData as HeartbeatData;
const redis = await RedisClient.connect(url, { name: "heartbeat", idleCheckMs: IDLE_CHECK_MS });
const registry = new SessionRegistry(redis);
let hasJoined = false;
let timer: NodeJS.Timeout | undefined;

async function renew(): Promise<void> {
  if (!hasJoined) return;
  clearTimeout(timer);
  // An outage is no verdict: only Redis can say that the session has ended.
  const isAlive = await registry.renew(session).catch(() => true);
  if (!isAlive) process.exit();
  clearTimeout(timer);
  timer = setTimeout(() => void renew(), presence.listening ? RENEW_MS : RENEW_WHILE_ABSENT_MS);
}

const presence = redis.listen(presenceChannel(session), {
  onMessage() {},
  onListening: () => void renew(),
  onLost: () => void renew(),
});
await presence.ready;
parentPort?.on("message", (message: "joined" | StallWatch) => {
  if (message === "joined") {
    hasJoined = true;
    void renew();
  } else {
    // If Redis is away, the subscription hands back for itself once it wakes.
    watchForStall(redis, message).catch(() => {});
  }
});
parentPort?.postMessage("present");
