import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually, freePort, killWithParent, startWarren } from "@warrenmq/testkit";
import { expect, test } from "vitest";
import { answers, open, redisCli, start, stoppedAfterTest, temporaryDirectory } from "./support.js";

test("a confirmed message survives kill -9 of Redis, of Warren and of both", async () => {
  let warren = await start({ args: ["--max-memory", "0.5 GiB"] });
  const config = (name) => redisCli(warren.redisUrl, "CONFIG", "GET", name).split("\n")[1];
  expect(["appendonly", "appendfsync", "maxmemory", "maxmemory-policy", "bind"].map(config)).toEqual([
    "yes",
    "always",
    String(2 ** 29),
    "noeviction",
    "127.0.0.1",
  ]);

  const client = await open(warren.amqpUrl);
  await client.put("kept", "one");
  process.kill(warren.redisPid, "SIGKILL");
  // The same connection carries on.
  await client.put("kept", "two");
  expect(warren.log.map(({ msg }) => msg)).toContain("Redis died; starting it again");

  warren = stoppedAfterTest(await warren.restart());
  await (await open(warren.amqpUrl)).put("kept", "three");

  process.kill(warren.pid, "SIGKILL");
  process.kill(warren.redisPid, "SIGKILL");
  warren = stoppedAfterTest(await warren.restart());
  const { take } = await open(warren.amqpUrl);
  expect([await take("kept"), await take("kept"), await take("kept"), await take("kept")]).toEqual([
    "one",
    "two",
    "three",
    undefined,
  ]);

  await warren.kill();
  await eventually(async () => !(await answers(warren.redisUrl)));
});

test("a data directory serves one warren at a time, and a Redis left in it is replaced", async () => {
  // Longer than a socket's path may be.
  const directory = join(await temporaryDirectory(), "deep and spaced ".repeat(8).trim());
  const args = ["--data-dir", directory];
  const first = await start({ args });
  await expect(startWarren({ args })).rejects.toThrow(`another warren is using the data directory ${directory}`);
  await (await open(first.amqpUrl)).put("kept", "one");
  expect(await first.stop()).toBe(0);
  expect(await readdir(directory)).toEqual(["appendonlydir"]);

  const port = String(await freePort());
  const settings = ["--port", port, "--bind", "127.0.0.1", "--unixsocket", "redis.sock", "--appendonly", "yes"];
  const orphan = spawn(process.env.WARREN_TEST_REDIS_SERVER ?? "redis-server", settings, {
    cwd: directory,
    stdio: "ignore",
  });
  killWithParent(orphan);
  const orphanEnded = once(orphan, "exit");
  await eventually(async () => (await readdir(directory)).includes("redis.sock"));

  const second = await start({ args: [...args, "--redis-port", port] });
  expect(await orphanEnded).toEqual([0, null]);
  expect(await (await open(second.amqpUrl)).take("kept")).toBe("one");
  await second.stop();

  const [log] = (await readdir(join(directory, "appendonlydir"))).filter((name) => name.endsWith("incr.aof"));
  await writeFile(join(directory, "appendonlydir", log), "not a log\n");
  await expect(startWarren({ args })).rejects.toThrow(/-server did not start: .*-check-aof/);
});
