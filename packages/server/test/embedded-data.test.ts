import { appendFile, copyFile, readdir, readFile, rm, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually, startWarren } from "@warrenmq/testkit";
import { expect, test } from "vitest";
import { open, redisCli, start, temporaryDirectory } from "./support.js";

const MULTI = "*1\r\n$5\r\nMULTI\r\n";
const EXEC = "*1\r\n$4\r\nEXEC\r\n";

async function startInDirectory() {
  const directory = await temporaryDirectory();
  const args = ["--data-dir", directory];
  const logDirectory = join(directory, "appendonlydir");
  const lastLog = async () => {
    const manifest = await readFile(join(logDirectory, "appendonly.aof.manifest"), "utf8");
    return join(logDirectory, manifest.match(/\S+incr\.aof/g).at(-1));
  };
  return { directory, args, lastLog, warren: await start({ args }) };
}

/** The transaction that stored `text`, without its EXEC. */
async function transactionOf(file, text) {
  const log = await readFile(file);
  const at = log.indexOf(text);
  expect(at).toBeGreaterThan(0);
  return log.subarray(log.lastIndexOf(MULTI, at), log.indexOf(EXEC, at));
}

async function drain(warren) {
  const { take } = await open(warren.amqpUrl);
  const taken = [];
  for (let text = await take("kept"); text; text = await take("kept")) taken.push(text);
  return taken;
}

test("every confirmed message is delivered after torn writes, an interrupted rewrite and further restarts", async () => {
  const { warren, args, lastLog } = await startInDirectory();
  const client = await open(warren.amqpUrl);
  const sent = [];
  const put = async () => {
    sent.push(`message ${sent.length}.`);
    await client.put("kept", sent.at(-1));
  };
  await put();
  let pid = warren.redisPid;
  for (const [share, zeros, isRewriting] of [
    [0.3, 0, false],
    [0.7, 4096, false],
    [1, 0, true],
  ]) {
    if (isRewriting) {
      redisCli(warren.redisUrl, "CONFIG", "SET", "rdb-key-save-delay", "1000000");
      redisCli(warren.redisUrl, "BGREWRITEAOF");
      await put();
    }
    process.kill(pid, "SIGSTOP");
    const transaction = await transactionOf(await lastLog(), sent.at(-1));
    await appendFile(await lastLog(), transaction.subarray(0, Math.floor(transaction.length * share)));
    await appendFile(await lastLog(), Buffer.alloc(zeros));
    process.kill(pid, "SIGKILL");
    await put();
    const killed = pid;
    pid = await eventually(() => {
      const { childPid } = warren.log.findLast(({ msg }) => msg === "Redis is back");
      return childPid !== killed && childPid;
    });
  }
  expect(warren.log.filter(({ msg }) => msg.includes("removed an unfinished write"))).toHaveLength(3);
  await warren.stop();
  expect(await drain(await start({ args }))).toEqual(sent);
});

test("a transaction that an earlier release left open in the middle of the log is not replayed", async () => {
  const { warren, args, lastLog } = await startInDirectory();
  await (await open(warren.amqpUrl)).put("kept", "message one");
  await warren.stop();
  const second = await start({ args });
  await (await open(second.amqpUrl)).put("kept", "message two");
  await second.stop();

  const file = await lastLog();
  const log = await readFile(file);
  const at = log.lastIndexOf(MULTI, log.indexOf("message two"));
  const unfinished = Buffer.from(`${MULTI}*1\r\n$8\r\nFLUSHALL\r\n`);
  await writeFile(file, Buffer.concat([log.subarray(0, at), unfinished, log.subarray(at)]));
  const third = await start({ args });
  expect(await drain(third)).toEqual(["message one", "message two"]);
  await third.stop();

  await rm(join(file, "../appendonly.aof.manifest"));
  await expect(startWarren({ args })).rejects.toThrow("appendonly.aof.manifest is missing");
});

test("a dump.rdb in a new data directory is loaded, or refused", async () => {
  const { warren, directory } = await startInDirectory();
  await (await open(warren.amqpUrl)).put("kept", "one");
  redisCli(warren.redisUrl, "SAVE");
  await warren.stop();

  const restored = await temporaryDirectory();
  const args = ["--data-dir", restored];
  const snapshot = join(restored, "dump.rdb");
  await writeFile(snapshot, "");
  await expect(startWarren({ args })).rejects.toThrow(`${snapshot} is not a Redis snapshot`);
  await copyFile(join(directory, "dump.rdb"), snapshot);
  await truncate(snapshot, 300);
  await expect(startWarren({ args })).rejects.toThrow(/did not start: .*RDB/);
  expect(await readdir(restored)).not.toContain("appendonlydir");

  await copyFile(join(directory, "dump.rdb"), snapshot);
  const first = await start({ args });
  await (await open(first.amqpUrl)).put("kept", "two");
  await first.stop();
  expect(await drain(await start({ args }))).toEqual(["one", "two"]);
});

test("Redis starts whatever the user's locale is", async () => {
  // Only Redis 7.2 and later exit on a missing locale, so the test also looks at what Redis was given.
  const program = join(await temporaryDirectory(), "redis");
  const server = process.env.WARREN_TEST_REDIS_SERVER ?? "redis-server";
  await writeFile(program, `#!/bin/sh\n[ -z "$(locale 2>&1 >/dev/null)" ] && exec ${server} "$@"\n`, { mode: 0o700 });
  const warren = await start({
    args: ["--redis-server", program],
    env: { LANG: "xx_XX.UTF-8", LC_ALL: "xx_XX.UTF-8" },
  });
  expect(redisCli(warren.redisUrl, "PING")).toBe("PONG");
});
