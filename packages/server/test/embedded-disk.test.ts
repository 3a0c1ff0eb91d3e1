import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { eventually } from "@warrenmq/testkit";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../../entry/sdk.js";
import { keepRunning } from "../dist/supervisor.js";
import { open, start, temporaryDirectory } from "./support.js";

const MAIN = fileURLToPath(new URL("../dist/main.js", import.meta.url));
const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "tmpfs", "/tmp"]).status === 0;

/** A server on an 80 MB file system that only it has mounted. */
async function startOnSmallDisk() {
  const directory = await temporaryDirectory();
  const mount = 'mount -t tmpfs -o size=80m tmpfs "$0" && exec "$@"';
  const command = ["unshare", "-rm", "sh", "-c", mount, directory, process.execPath, MAIN];
  const warren = await start({ command, args: ["--data-dir", directory] });
  const sdk = await connect(warren.redisUrl, { publishTimeoutMs: 1500 });
  onTestFinished(() => sdk.close());
  await sdk.declareQueue("kept");
  return { warren, sdk, directory, filler: `/proc/${warren.pid}/root${directory}/filler` };
}

async function count(warren) {
  const { channel } = await open(warren.amqpUrl);
  let taken = 0;
  while (await channel.get("kept", { noAck: true })) taken++;
  return taken;
}

test("a low disk blocks AMQP publishers from the start, and fails the health check", async () => {
  const warren = await start({ args: ["--disk-margin", "1000tb"] });
  const { connection, channel } = await open(warren.amqpUrl);
  await channel.assertQueue("kept");
  channel.sendToQueue("kept", Buffer.from("one"));
  expect(await once(connection, "blocked")).toEqual(["low on disk"]);
  const headers = { authorization: `Basic ${btoa("guest:guest")}` };
  expect(await (await fetch(`${warren.httpUrl}/api/health/checks/alarms`, { headers })).text()).toContain("The disk");
  await warren.kill();
});

test.runIf(canMount)("a backlog is stopped before it fills the disk, and draining lifts the alarm", async () => {
  const { warren, sdk, directory } = await startOnSmallDisk();
  let confirmed = 0;
  const flood = async () => {
    for (; ; confirmed++) await sdk.send("kept", randomBytes(100_000));
  };
  await expect(flood()).rejects.toMatchObject({ code: "blocked", message: expect.stringContaining(directory) });
  expect(confirmed).toBeGreaterThan(100);
  expect(await count(warren)).toBe(confirmed);
  await eventually(() => sdk.send("kept", "more").then(() => true));
  expect(warren.log.filter(({ level }) => level === "error")).toEqual([]);
});

test.runIf(canMount)("consumers drain a disk that another program has filled", async () => {
  const { warren, sdk, directory, filler } = await startOnSmallDisk();
  await Promise.all(Array.from({ length: 200 }, () => sdk.send("kept", randomBytes(1000))));
  process.kill(warren.pid, "SIGSTOP");
  await expect(writeFile(filler, Buffer.alloc(80 * 2 ** 20))).rejects.toThrow("ENOSPC");
  process.kill(warren.pid, "SIGCONT");

  expect(await count(warren)).toBe(200);
  expect(warren.log.map(({ msg }) => msg).join("\n")).toContain(`the disk that holds ${directory} is full`);
  await rm(filler);
  await eventually(() => sdk.send("kept", "more").then(() => true));
});

test("restarts back off while a child keeps dying soon after it is ready", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const lifetimes = [0, 0, 0, 0, 0, 0, 0, 20_000, 1e6];
  const starts = [];
  const startChild = () => {
    const lifetime = lifetimes[starts.push(Date.now()) - 1];
    const ended = lifetime ? new Promise((resolve) => setTimeout(resolve, lifetime, 1)) : Promise.resolve(1);
    return { pid: 1, ready: Promise.resolve(), ended, stop: async () => {} };
  };
  const supervisor = await keepRunning("it", startChild, { info() {}, error() {} });
  await vi.advanceTimersByTimeAsync(60_000);
  await supervisor.close();
  expect(starts.slice(1).map((at, index) => at - starts[index])).toEqual([
    100, 200, 400, 800, 1600, 3200, 5000, 20_100,
  ]);
});
