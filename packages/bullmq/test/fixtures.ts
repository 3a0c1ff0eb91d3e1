import { Readable } from "node:stream";
import { Admin, propertiesToJson } from "@warrenmq/admin";
import { runMqctl } from "@warrenmq/admin-cli";
import { startBullMq } from "@warrenmq/bullmq";
import { Broker } from "@warrenmq/core";
import { eventually } from "@warrenmq/testkit";
import { decodeProperties } from "@warrenmq/wire";

/** What a warren process does for schedules and bridges, without its listeners. */
export async function startServer(url: string, role: "server" | "worker" = "server") {
  const log: string[] = [];
  const note = (facts: object, message: string) => void log.push(`${message} ${JSON.stringify(facts)}`);
  const logger = { info: note, warn: note, error: note };
  const broker = await Broker.open(url, { role, logger });
  const supervisor = startBullMq({ broker, logger });
  return {
    broker,
    log,
    async stop() {
      await supervisor.close();
      await broker.close();
    },
  };
}

export async function mqctl(url: string, ...args: string[]) {
  const output = { stdout: "", stderr: "" };
  const status = await runMqctl(["--url", url, ...args], {
    stdin: Readable.from([]),
    stdout: { write: (text) => (output.stdout += text) },
    stderr: { write: (text) => (output.stderr += text) },
  });
  return { status, ...output };
}

export function declareQueue(broker: Broker, name: string, args = {}) {
  return new Admin(broker).topology.declareQueue({
    vhost: "/",
    name,
    durable: true,
    auto_delete: false,
    arguments: args,
  });
}

export async function peek(broker: Broker, queue: string) {
  const messages = [];
  for await (const { message } of broker.vhost().contents.peek(queue, { limit: 10_000 })) {
    const properties: Record<string, unknown> & { headers?: Record<string, unknown> } = propertiesToJson(
      decodeProperties(message.properties),
    );
    messages.push({ routingKey: message.routingKey, body: message.body.toString(), properties });
  }
  return messages;
}

export function atLeast(count: number, broker: Broker, queue: string) {
  return eventually(
    async () => {
      const messages = await peek(broker, queue);
      return messages.length >= count && messages;
    },
    { intervalMs: 100, timeoutMs: 25_000 },
  );
}
