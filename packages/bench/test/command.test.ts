import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

const main = fileURLToPath(new URL("../dist/main.js", import.meta.url));

test("a brief run reports the subjects that it has, and names the peer that it lacks", async () => {
  const directory = await mkdtemp(join(tmpdir(), "warren-test-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const json = join(directory, "results.json");
  const { stdout } = await promisify(execFile)(process.execPath, [
    ...[main, "--subjects", "sdk,amqp,quorum,bullmq", "--seconds", "0.05", "--repeats", "1"],
    ...["--rabbitmq", "no-such-rabbitmq", "--json", json],
  ]);

  expect(stdout).toMatch(/\| Warren SDK .*× BullMQ/);
  expect(stdout).toContain("Missing: no-such-rabbitmq was not found");
  const { scenarios, failures } = JSON.parse(await readFile(json, "utf8"));
  expect(failures).toEqual([]);
  expect(Object.keys(scenarios[0].subjects)).toEqual(["sdk", "amqp", "bullmq"]);
});
