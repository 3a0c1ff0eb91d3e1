// Warren's scripts use keys that a call does not declare, in the slot of those that it does. Redis and Valkey allow that.

import type { Fields } from "./replies.js";

const UNDECLARED_KEYS = "which forbids the undeclared keys that Warren's scripts use";

/** Why Warren cannot use the server that gave this INFO, to follow "Redis at HOST:PORT". Undefined if it can. */
export function whyUnsupported(info: Fields, host: string): string | undefined {
  if (info.dragonfly_version) return `is Dragonfly, ${UNDECLARED_KEYS}: use Redis or Valkey`;
  if (/\.serverless\.\w+\.cache\.amazonaws\.com/i.test(host)) {
    return `is ElastiCache Serverless, ${UNDECLARED_KEYS}: use a node-based ElastiCache cluster`;
  }
  if (Number.parseInt(info.redis_version ?? "", 10) >= 7) return undefined;
  return `is version ${info.redis_version}, and Warren needs 7.0 or newer`;
}

/** Tells from its first bytes what a server is that does not speak Redis's protocol, to follow "Redis at HOST:PORT". */
export function whoAnswered(start: Buffer): string {
  const protocol = /^(AMQP|HTTP)/.exec(start.toString("latin1", 0, 4))?.[0];
  if (!protocol) return "does not speak Redis's protocol: check the port, and whether the URL should start with rediss";
  return `is an ${protocol} port: a redis:// URL takes the port of Redis, which is 6380 for the one that warren embeds`;
}
