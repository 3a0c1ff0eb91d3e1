import { execFile } from "node:child_process";
import { PassThrough } from "node:stream";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { VERSION } from "@warrenmq/base";
import { startRedis } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { runMqctl } from "../dist/index.js";
import { mqctlFor } from "./mqctl.js";

const MAIN = fileURLToPath(new URL("../dist/bundle/main.js", import.meta.url));

test("the bundled program finds all that it loads on demand", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const mqctl = async (...args: string[]) =>
    (await promisify(execFile)(process.execPath, [MAIN, ...args], { env: { WARREN_URL: redis.url } })).stdout;

  expect(await mqctl("--version")).toBe(`${VERSION}\n`);
  await mqctl("set_policy", "short", "^q", '{"max-length": 5}');
  expect(await mqctl("list_policies", "--formatter", "csv")).toContain('"short"');
  await mqctl("set_schedule", "nightly", "amq.fanout", "key", "body", "--cron", "0 3 * * *");
  expect(await mqctl("list_schedules", "--formatter", "pretty_table")).toContain("│ nightly");
  await expect(mqctl("migrate_from_rabbitmq", "nonsense")).rejects.toThrow("Expected a URL such as amqp://");
});

test.each(["publish x key", "import_definitions", "add_user ann"])("`%s` does not wait at a terminal", async (line) => {
  let printed = "";
  const output = { write: (text) => (printed += text) };
  const stdin = Object.assign(new PassThrough(), { isTTY: true });
  expect(await runMqctl(line.split(" "), { stdin, stdout: output, stderr: output })).toBe(64);
  expect(printed).toContain("pipe it to standard input");
});

test("an error says what to do next", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const { run } = mqctlFor(() => redis.url);
  for (const [advice, ...args] of [
    ["the vhost (-p)", "peek_messages", "missing"],
    ["mqctl list_users", "set_user_tags", "nobody"],
    ["mqctl help add_vhost", "add_vhost", ""],
    ["mqctl help set_policy", "set_policy", "p", "^q", '{"ordered_by": "customer"}'],
  ]) {
    expect((await run(args)).err).toContain(advice);
  }
});
