// What a message is as a job, and a job as a message.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import type { Message } from "@warrenmq/core";
import { decodeProperties, encodeProperties, tableFromPlain } from "@warrenmq/wire";
import type { Job } from "bullmq";
import type { Bridge } from "./bridges.js";

const JSON_TYPE = /^\s*[\w.+-]+\/([\w.-]+\+)?json\s*(;|$)/i;
const decoder = new TextDecoder();

/** Throws if the body cannot be a job's data, which is JSON. */
export function jobOf(message: Message): { name: string; data: unknown } {
  const { contentType, type } = decodeProperties(message.properties);
  const name = type || message.routingKey;
  if (!isUtf8(message.body)) throw new Error("the body is not UTF-8 text, so it cannot be a BullMQ job's data");
  const text = decoder.decode(message.body);
  if (contentType && !JSON_TYPE.test(contentType)) return { name, data: text };
  try {
    const data = JSON.parse(text);
    // Refuses nesting that is too deep for BullMQ to write out again.
    JSON.stringify(data);
    return { name, data };
  } catch (error) {
    if (contentType)
      throw new Error(`the body is not the JSON that its content type says: ${(error as Error).message}`);
    return { name, data: text };
  }
}

export function messageOf(job: Job, bridge: Bridge): Message {
  // With the time, because a job's id can be used again once the job is removed.
  const identity = JSON.stringify([job.queueQualifiedName, job.id, job.timestamp]);
  return {
    exchange: bridge.exchange ?? "",
    routingKey: bridge.queue ?? job.name,
    properties: encodeProperties({
      contentType: "application/json",
      deliveryMode: 2,
      messageId: createHash("sha256").update(identity).digest("hex").slice(0, 32),
      timestamp: BigInt(Math.floor(job.timestamp / 1000)),
      type: job.name,
      headers: tableFromPlain({ "x-bullmq-queue": job.queueName, "x-bullmq-job-id": job.id }),
    }),
    body: Buffer.from(JSON.stringify(job.data)),
  };
}
