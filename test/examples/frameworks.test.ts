import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { startRedis } from "@warrenmq/testkit";
import { connect } from "@warrenmq/worker-sdk";
import { expect, onTestFinished, test } from "vitest";
import { launch } from "./programs.js";

const ROOT = join(import.meta.dirname, "../..");
const RECIPES = join(ROOT, "examples/frameworks");
const EMAIL = { to: "ada@example.com" };

async function start(program) {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const broker = await connect(redis.url);
  onTestFinished(() => broker.close());
  const service = launch(join(RECIPES, program), [], { WARREN_URL: redis.url, PORT: "0" });
  onTestFinished(() => service.kill());
  return { broker, service };
}

async function expectGracefulEnd({ broker, service }) {
  await service.prints("sending to ada@example.com");
  await service.kill("SIGTERM");
  await service.prints("sent to ada@example.com");
  expect(await broker.inspect("emails")).toMatchObject({ acked: 1, ready: 0, unacked: 0, consumers: 0 });
}

test("the Fastify recipe answers, and finishes its job on SIGTERM", async () => {
  const { broker, service } = await start("fastify.js");
  const [url] = /http:[^"]+/.exec(await service.prints("listening at"));
  const headers = { "content-type": "application/json" };
  const post = async (body) =>
    (await fetch(`${url}/emails`, { method: "POST", headers, body: JSON.stringify(body) })).status;
  expect(await (await fetch(`${url}/ready`)).json()).toEqual({ healthy: true, problems: [] });
  expect([await post({ to: "nobody" }), await post(EMAIL)]).toEqual([400, 202]);
  await expectGracefulEnd({ broker, service });
  await service.output();
});

test("the NestJS recipe compiles, and finishes its job on SIGTERM", { timeout: 60_000 }, async () => {
  await promisify(execFile)(join(ROOT, "node_modules/.bin/tsc"), ["--project", RECIPES]);
  const { broker, service } = await start("dist/nest.js");
  await broker.send(await broker.declareQueue("emails"), EMAIL);
  await expectGracefulEnd({ broker, service });
});
