import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { LIMITS } from "@warrenmq/amqp-gateway";
import { expect, test } from "vitest";
import { open, start } from "./support.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

test("every limit of the gateway is a flag, and every flag is in the manual", () => {
  const help = execFileSync(process.execPath, [path("../dist/main.js"), "--help"], { encoding: "utf8" });
  const flagsIn = (text) => text.match(/(?<=^ {2})--[\w-]+/gm);
  expect(flagsIn(help.slice(help.indexOf("AMQP limits:")))).toHaveLength(Object.keys(LIMITS).length);
  const manual = ["configuration", "logins"]
    .map((page) => readFileSync(path(`../../../docs/${page}.md`), "utf8"))
    .join();
  expect(flagsIn(help).filter((flag) => !manual.includes(`\`${flag}`))).toEqual([]);
});

test.each(["1", "2"])("limits given as flags and variables hold with --workers %s", async (workers) => {
  const warren = await start({
    args: ["--max-message-bytes", "1kb", "--workers", workers],
    env: { WARREN_CHANNEL_MAX: "7" },
  });
  const { connection, channel, put } = await open(warren.amqpUrl);
  expect(connection.connection.channelMax).toBe(7);
  await put("small", "x".repeat(1024));
  const failure = new Promise((resolve) => channel.on("error", resolve));
  channel.sendToQueue("small", Buffer.alloc(1025));
  expect((await failure).message).toContain("larger than configured max size 1024");
});
