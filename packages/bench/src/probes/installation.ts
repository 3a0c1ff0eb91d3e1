// An installation of some size, and the HTTP API that shows it.
import { connect } from "@warrenmq/worker-sdk";
import type { WarrenBroker } from "../brokers/broker.js";
import { newBody } from "../load/body.js";

export const LARGE_QUEUES = 10_000;
const MESSAGES_PER_QUEUE = 10;

/** Queues from `q0` on, each with a topic binding to `events`. */
export function definitionsOf(count: number): string {
  const names = Array.from({ length: count }, (_, index) => `q${index}`);
  const common = { vhost: "/", durable: true, auto_delete: false, arguments: {} };
  const bound = { vhost: "/", source: "events", destination_type: "queue", arguments: {} };
  return JSON.stringify({
    exchanges: [{ ...common, name: "events", type: "topic" }],
    queues: names.map((name) => ({ ...common, name })),
    bindings: names.map((name) => ({ ...bound, destination: name, routing_key: `${name}.*` })),
  });
}

/** Puts the messages of an installation of `queues` queues in `q0`. */
export async function fill({ redisUrl }: WarrenBroker, queues: number): Promise<void> {
  const connection = await connect(redisUrl);
  const body = newBody(100);
  const sends = Array.from({ length: queues * MESSAGES_PER_QUEUE }, () => connection.send("q0", body));
  await Promise.all(sends).finally(() => connection.close());
}

/** `request` is a method and a path: "GET /api/overview". Resolves with the status, once the reply has been read. */
export async function sendHttp(
  { httpUrl }: WarrenBroker,
  request: string,
  body?: string | Buffer<ArrayBuffer>,
): Promise<number> {
  const [method, path] = request.split(" ");
  const headers = { authorization: `Basic ${btoa("guest:guest")}`, "content-type": "application/json" };
  const response = await fetch(`${httpUrl}${path}`, { method, headers, body });
  await response.body?.pipeTo(new WritableStream());
  return response.status;
}

export async function askHttp(broker: WarrenBroker, request: string, body?: string): Promise<void> {
  const status = await sendHttp(broker, request, body);
  if (status >= 300) throw new Error(`${request} answered ${status}`);
}
