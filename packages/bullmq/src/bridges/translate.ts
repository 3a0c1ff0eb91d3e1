// What a message is as a job, and a job as a message.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import type { Message } from "@warrenmq/core";
import { decodeProperties, encodeProperties, tableFromPlain } from "@warrenmq/wire";
import type { JobWithJson } from "../verbatim.js";
import type { Bridge } from "./bridges.js";

const JSON_TYPE = /^\s*[\w.+-]+\/([\w.-]+\+)?json\s*(;|$)/i;
const decoder = new TextDecoder();

/** `data` is JSON text. Throws if the body cannot be that. */
export function jobOf(message: Message): { name: string; data: string } {
  const { contentType, type } = decodeProperties(message.properties);
  const name = type || message.routingKey;
  if (!isUtf8(message.body)) throw new Error("the body is not UTF-8 text, so it cannot be a BullMQ job's data");
  const text = decoder.decode(message.body);
  if (contentType && !JSON_TYPE.test(contentType)) return { name, data: JSON.stringify(text) };
  try {
    JSON.parse(text);
    return { name, data: text };
  } catch (error) {
    if (contentType)
      throw new Error(`the body is not the JSON that its content type says: ${(error as Error).message}`);
    return { name, data: JSON.stringify(text) };
  }
}

/** Names the job wherever it goes. With the time, because a job's id can be used again once the job is removed. */
export function identityOf({ queueQualifiedName, id, timestamp }: JobWithJson): string {
  const identity = JSON.stringify([queueQualifiedName, id, timestamp]);
  return createHash("sha256").update(identity).digest("hex").slice(0, 32);
}

export function messageOf(job: JobWithJson, bridge: Bridge): Message {
  return {
    exchange: bridge.exchange ?? "",
    routingKey: bridge.queue ?? job.name,
    properties: encodeProperties({
      contentType: "application/json",
      deliveryMode: 2,
      messageId: identityOf(job),
      timestamp: BigInt(Math.floor(job.timestamp / 1000)),
      type: job.name,
      headers: tableFromPlain({ "x-bullmq-queue": job.queueName, "x-bullmq-job-id": job.id }),
    }),
    body: Buffer.from(job.json),
  };
}
