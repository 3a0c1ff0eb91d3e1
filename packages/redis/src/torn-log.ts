// Redis logs a script's writes between MULTI and EXEC. When a crash ends its log, the AOF, inside one of those writes,
// the next start cuts off that write alone and leaves the MULTI open. That start has the right data. But the first EXEC
// to be appended closes the old transaction, and every later start replays half a script.
//
// Nothing shows whether the log was torn, and nothing that a client appends can cancel the transaction. So no link to a
// node that has loaded a log is used until a rewrite has begun. From then on Redis appends to a new file, and replays
// each file by itself: should it crash before the rewrite ends, it finds the old file's transaction open and drops it.

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "@warrenmq/base";
import type { PrimaryLink } from "./link.js";
import { type Fields, parseInfo, refusalOf } from "./replies.js";
import { type NodeSettings, readSettings } from "./settings.js";

const POLL_MS = 20;

/** Tells other processes that the log is safe. The script cache, unlike a key, is neither stored nor replicated. */
const SAFE_MARK = "-- Warren: this process's log is safe to append to";
const SAFE_MARK_SHA = createHash("sha1").update(SAFE_MARK).digest("hex");

/** Logs one command, and so no EXEC. It is a MiB long, reaches no replica, and changes nothing now or when replayed. */
const PADDING_SCRIPT = `#!lua flags=allow-oom
local padding = string.rep(string.rep('.', 1024), 1024)
redis.set_repl(redis.REPL_NONE)
redis.call('HSET', KEYS[1], padding, '')
redis.set_repl(redis.REPL_AOF)
redis.call('HDEL', KEYS[1], padding)`;

export interface TornLogTools {
  readonly logger: Logger;
  /** An unused key in one of the node's slots. */
  spareKey(): string;
}

/** Resolves to true once scripts can safely be appended to the node's log, or to false if that cannot be seen to. */
export async function cureTornLog({ connection, promotion }: PrimaryLink, tools: TornLogTools): Promise<boolean> {
  let settings: NodeSettings | undefined;
  for (;;) {
    // In this order, a log that another process has begun to append to is seen with that process's mark.
    const [log, marks] = await Promise.all([
      connection.call("INFO", ["persistence"]).then(parseInfo),
      connection.call("SCRIPT", ["EXISTS", SAFE_MARK_SHA]).catch(refusalOf),
    ]);
    if (log.aof_enabled !== "1" || (Array.isArray(marks) && marks[0] === 1)) return true;

    const rewrites = Number(log.aof_rewrites);
    if (promotion && rewrites === 1 && log.aof_rewrite_in_progress === "1" && !settings) {
      // It may be the one that follows a replica's sync. A crash before that ends loads the log from before the sync.
      await sleep(POLL_MS);
    } else if (rewrites > 0 || log.aof_current_size === log.aof_base_size) {
      await connection.call("SCRIPT", ["LOAD", SAFE_MARK]).catch(refusalOf);
      return true;
    } else {
      const isFirstStep = !settings;
      settings ??= await readSettings(connection);
      const cure = settings.tornLogCure;
      if (cure === "unneeded" || cure === "none") return cure === "unneeded";
      if (isFirstStep && cure === "padding") tools.logger.warn({ address: connection.address }, PADDING_NOTICE);
      if (cure === "padding" && !isRewriteDue(log, settings.values)) {
        await connection.call("EVAL", [PADDING_SCRIPT, 1, tools.spareKey()]);
        continue;
      }
      const answer = cure === "rewrite" && (await connection.call("BGREWRITEAOF", []).catch(refusalOf));
      // Another process's rewrite does as well.
      if (typeof answer === "string" && !answer.includes("in progress")) return false;
      await sleep(POLL_MS);
    }
  }
}

export const FAILED_REWRITE =
  "its log may be torn, and BGREWRITEAOF must succeed, but fails (Redis's own log says why)";

const PADDING_NOTICE =
  "Redis has restarted, and calls wait while its log is padded up to the next automatic rewrite. " +
  "Allow this login BGREWRITEAOF to spare that.";

function isRewriteDue(log: Fields, settings: Fields): boolean {
  const bytes = Number(log.aof_current_size);
  const grownBytes = Number(log.aof_base_size) * (1 + Number(settings["auto-aof-rewrite-percentage"]) / 100);
  return bytes > grownBytes && bytes > Number(settings["auto-aof-rewrite-min-size"]);
}
