import { execFileSync } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { createConnection } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startWarren } from "@warrenmq/testkit";
import { connect } from "amqplib";
import { onTestFinished } from "vitest";

export async function temporaryDirectory() {
  const directory = await mkdtemp(join(tmpdir(), "warren-test-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

export function redisCli(url, ...args) {
  const { port, password } = new URL(url);
  const env = { ...process.env, REDISCLI_AUTH: password || undefined };
  return execFileSync("redis-cli", ["-p", port, ...args], { encoding: "utf8", env }).trim();
}

export function stoppedAfterTest(warren) {
  onTestFinished(async () => void (await warren.stop()));
  return warren;
}

export const start = async (options?) => stoppedAfterTest(await startWarren(options));

export async function open(url, socketOptions?) {
  const connection = await connect(url, socketOptions);
  const closed = new Promise<Error | undefined>((resolve) => connection.on("error", () => {}).once("close", resolve));
  const channel = await connection.createConfirmChannel();
  return {
    connection,
    channel,
    closed,
    async put(queue, text) {
      await channel.assertQueue(queue);
      channel.sendToQueue(queue, Buffer.from(text), { persistent: true });
      await channel.waitForConfirms();
    },
    async take(queue) {
      const message = await channel.get(queue, { noAck: true });
      return message ? String(message.content) : undefined;
    },
  };
}

/** Whether anything listens at the URL's port. */
export function answers(url) {
  return new Promise((resolve) => {
    const socket = createConnection(Number(new URL(url).port), "127.0.0.1");
    socket.on("error", () => resolve(false)).on("connect", () => resolve(Boolean(socket.destroy())));
  });
}
