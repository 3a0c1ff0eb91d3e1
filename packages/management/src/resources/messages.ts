import { isUtf8 } from "node:buffer";
import { payloadToJson, propertiesToJson } from "@warrenmq/admin";
import { takeTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import type { Message } from "@warrenmq/core";
import { decodeProperties } from "@warrenmq/wire";
import { z } from "zod";
import type { Context } from "../context.js";
import { wholeNumber } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import type { Caller } from "../security/caller.js";
import { needs } from "../security/needs.js";

/** A reply ends with the message that takes its bodies past this. */
export const MAX_REPLY_BYTES = 16 * 1024 * 1024;
/** Reaching an offset means reading everything before it. */
const MAX_OFFSET = 1000;
const MAX_COUNT = 100;

export const between = (least: number, most = Number.MAX_SAFE_INTEGER): z.ZodType<number> =>
  wholeNumber.pipe(z.number().min(least).max(most));

const BrowseQuery = z.object({
  offset: between(0, MAX_OFFSET).default(0),
  count: between(1, MAX_COUNT).default(20),
  truncate: between(0).optional(),
  id: z.string().optional(),
});
const ReplayBody = z.object({ count: between(1).optional() });
const MoveBody = ReplayBody.extend({ destination: z.string() });

/** Text is cut between characters, so that it stays text. */
function shorten(body: Buffer, length: number): Buffer {
  let end = length;
  if (end < body.length && isUtf8(body)) while (((body[end] ?? 0) & 0b1100_0000) === 0b1000_0000) end--;
  return body.subarray(0, end);
}

export function messageJson(message: Message, truncate = message.body.length, asBase64 = false): Api.Message {
  const shown = shorten(message.body, truncate);
  return {
    exchange: message.exchange,
    routing_key: message.routingKey,
    properties: propertiesToJson(decodeProperties(message.properties)),
    payload_bytes: message.body.length,
    ...(asBase64 ? { payload: shown.toString("base64"), payload_encoding: "base64" } : payloadToJson(shown)),
  };
}

export function messages(routes: Routes, { broker }: Context): void {
  const contentsFor = async (caller: Caller, right: "read" | "configure", queue: { vhost: string; name: string }) => {
    (await caller.rightsIn(queue.vhost)).check(right, "queue", queue.name);
    return broker.vhost(queue.vhost).contents;
  };
  // Putting a message into a queue by its name is what the default exchange does.
  const checkMayEnqueue = async (caller: Caller, vhost: string): Promise<void> =>
    (await caller.rightsIn(vhost)).check("write", "exchange", "");

  for (const [listing, delayed] of [
    ["messages", false],
    ["delayed", true],
  ] as const) {
    routes.get(
      `/queues/:vhost/:name/${listing}`,
      "management",
      async ({ caller, params, query }): Promise<Api.MessagePage> => {
        const { offset, count, truncate, id } = query(BrowseQuery);
        const contents = await contentsFor(caller, "read", params);
        const items: Api.StoredMessage[] = [];
        let position = 0;
        let bytes = 0;
        for await (const { message, state, dueAt } of contents.peek(params.name, {
          limit: (id ? MAX_OFFSET + MAX_COUNT : offset + count) + 1,
          delayed,
        })) {
          if (items.length === count || bytes > MAX_REPLY_BYTES) {
            return position <= MAX_OFFSET ? { items, next: position } : { items, next: null, is_cut: true };
          }
          if (position++ < offset || (id && message.ref !== id)) continue;
          await takeTurns();
          const json = messageJson(message, truncate);
          bytes += json.payload.length + message.properties.length;
          items.push({
            id: message.ref,
            state,
            enqueued_at: delayed ? null : message.enqueuedAt,
            due_at: dueAt,
            failed_attempts: message.failedAttempts,
            ...json,
          });
          if (id) break;
        }
        return { items, next: null };
      },
    );
  }

  routes.delete("/queues/:vhost/:name/messages/:id", "management", async ({ caller, params }) =>
    (await contentsFor(caller, "read", params)).remove(params.name, params.id),
  );

  routes.delete("/queues/:vhost/:name/contents", "management", async ({ caller, params }) =>
    (await contentsFor(caller, "read", params)).purge(params.name),
  );

  routes.post(
    "/queues/:vhost/:name/move",
    needs("read", "queue"),
    async ({ caller, params, body }): Promise<Api.Transfer> => {
      const { destination, count } = await body(MoveBody);
      const contents = await contentsFor(caller, "read", params);
      await checkMayEnqueue(caller, params.vhost);
      return contents.move(params.name, destination, { limit: count });
    },
  );

  routes.post("/queues/:vhost/:name/replay", needs("read", "queue"), async ({ caller, params, body }) => {
    const { count } = await body(ReplayBody);
    const contents = await contentsFor(caller, "read", params);
    await checkMayEnqueue(caller, params.vhost);
    return contents.replay(params.name, { limit: count });
  });

  routes.put("/queues/:vhost/:name/paused", "management", async ({ caller, params }) => {
    await (await contentsFor(caller, "configure", params)).setPaused(params.name, true);
    return false;
  });

  routes.delete("/queues/:vhost/:name/paused", "management", async ({ caller, params }) =>
    (await contentsFor(caller, "configure", params)).setPaused(params.name, false),
  );
}
