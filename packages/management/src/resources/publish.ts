import { isPropertyName, propertiesFromJson } from "@warrenmq/admin";
import { type Broker, MAX_BODY_BYTES, type Message } from "@warrenmq/core";
import { encodeProperties } from "@warrenmq/wire";
import { z } from "zod";
import type { Context } from "../context.js";
import { answerWith, badRequest } from "../http/errors.js";
import { table } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import type { Caller } from "../security/caller.js";
import { needs } from "../security/needs.js";
import { exchangeNamed } from "./exchanges.js";

/** Shorter than most HTTP clients wait, so that they hear why it failed. */
const PUBLISH_TIMEOUT_MS = 15_000;

export const MessageBody = z.object({
  routing_key: z.string(),
  properties: table,
  payload: z.string(),
  payload_encoding: z.enum(["string", "base64"]).default("string"),
});

function decodePayload({ payload, payload_encoding }: z.infer<typeof MessageBody>): Buffer {
  if (payload_encoding === "string") return Buffer.from(payload);
  // Buffer.from would skip what is not base64, and store a different message.
  try {
    return Buffer.from(atob(payload), "latin1");
  } catch {
    throw badRequest("payload: not valid base64");
  }
}

/** The message that the JSON describes, if the caller may publish it. */
export async function authorizedMessage(
  caller: Caller,
  { vhost, exchange }: { vhost: string; exchange: string },
  json: z.infer<typeof MessageBody>,
): Promise<Message> {
  const properties = encodeProperties(propertiesFromJson(json.properties));
  const message = { exchange, routingKey: json.routing_key, properties, body: decodePayload(json) };
  (await caller.rightsIn(vhost)).checkPublish(message);
  return message;
}

/** Resolves once the message is stored, to whether any queue was there to take it. */
export async function publishOne(broker: Broker, vhost: string, message: Message): Promise<boolean> {
  const outcome = await broker.vhost(vhost).publisher({ timeoutMs: PUBLISH_TIMEOUT_MS }).send(message);
  if (outcome === "rejected") throw badRequest("Unable to publish message. Check queue limits.");
  return outcome === "stored";
}

export function publish(routes: Routes, context: Context): void {
  const rule = { ...needs("write", "exchange"), maxBodyBytes: MAX_BODY_BYTES * 1.5, isLogged: false } as const;
  routes.post("/exchanges/:vhost/:name/publish", rule, async ({ caller, params: { vhost, name }, body }) => {
    const json = await body(MessageBody);
    // RabbitMQ passes over unknown properties, and scripts rely on it.
    const { known = [], unknown } = Object.groupBy(Object.entries(json.properties), ([property]) =>
      isPropertyName(property) ? "known" : "unknown",
    );
    const target = { vhost, exchange: exchangeNamed(name) };
    const message = await authorizedMessage(caller, target, { ...json, properties: Object.fromEntries(known) });
    // With the caller's rights checked, what is still refused is an internal exchange.
    const routed = await publishOne(context.broker, vhost, message).catch(answerWith("access_refused", badRequest));
    return { routed, ignored_properties: unknown?.map(([property]) => property) };
  });
}
