import { mapInTurns } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { type Delivery, Subscription } from "@warrenmq/worker-sdk/subscription";
import { z } from "zod";
import type { Context } from "../context.js";
import type { Routes } from "../http/routes.js";
import { needs } from "../security/needs.js";
import { between, MAX_REPLY_BYTES, messageJson } from "./messages.js";

const MAX_COUNT = 10_000;

const VERDICTS = {
  ack_requeue_true: "requeue",
  reject_requeue_true: "requeue",
  ack_requeue_false: "ack",
  reject_requeue_false: "reject",
} as const;

const GetBody = z.object({
  count: between(0),
  ackmode: z.enum(Object.keys(VERDICTS) as (keyof typeof VERDICTS)[]),
  encoding: z.enum(["auto", "base64"]).default("auto"),
  truncate: between(0).optional(),
});

interface Taken {
  delivery: Delivery;
  /** How many were left behind it. */
  ready: number;
}

/** Settles only when all are in hand, so that a requeued message is not taken twice. */
export async function takeMessages(
  broker: Broker,
  vhost: string,
  queue: string,
  count: number,
  verdict: "ack" | "requeue" | "reject",
): Promise<Taken[]> {
  // Naming a connection keeps this out of other connections' exclusive queues.
  const subscription = await Subscription.open(broker.vhost(vhost), { queue, connection: "management" });
  try {
    const taken: Taken[] = [];
    for (let bytes = 0; taken.length < Math.min(count, MAX_COUNT) && bytes <= MAX_REPLY_BYTES; ) {
      const next = await subscription.get();
      if (!next) break;
      taken.push(next);
      bytes += next.delivery.body.length + next.delivery.properties.length;
    }
    for (const { delivery } of taken) {
      if (verdict === "ack") subscription.ack(delivery);
      else subscription.settle(delivery, { verdict });
    }
    return taken;
  } finally {
    await subscription.close();
  }
}

export function get(routes: Routes, { broker }: Context): void {
  routes.post("/queues/:vhost/:name/get", needs("read", "queue"), async ({ params: { vhost, name }, body }) => {
    const { count, ackmode, encoding, truncate } = await body(GetBody);
    return mapInTurns(await takeMessages(broker, vhost, name, count, VERDICTS[ackmode]), ({ delivery, ready }) => {
      const json = messageJson(delivery, truncate, encoding === "base64");
      const properties = Object.keys(json.properties).length > 0 ? json.properties : [];
      return { ...json, properties, redelivered: delivery.redelivered, message_count: ready };
    });
  });
}
