// Runs the whole service until Ctrl-C, and starts any part that dies again.
// Usage: node examples/order-service/start.js [--no-traffic]
// With WARREN_URL and AMQP_URL set it uses that broker; otherwise it runs one of its own, with throw-away data.
// The same goes for DATABASE_URL and Postgres.
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

// Debian's python3-pika is for the system's own Python.
const { PYTHON = existsSync("/usr/bin/python3") ? "/usr/bin/python3" : "python3" } = process.env;
const CUSTOMERS = ["ada", "bob", "cy", "dee"];

const env = { ...process.env };
const parts = new Map();
let isStopping = false;
let dataDirectory;

/** Resolves with the line in which the part says that it is ready. */
function run(name, program, ...args) {
  const child = spawn(program, args, { cwd: import.meta.dirname, env, stdio: ["ignore", "pipe", "inherit"] });
  const ended = new Promise((resolve) => child.on("error", resolve).on("close", resolve));
  parts.set(name, { child, ended });
  return new Promise((resolve, reject) => {
    createInterface({ input: child.stdout }).on("line", (line) => {
      console.log(`${name}: ${line}`);
      if (/\bready\b/.test(line)) resolve(line);
    });
    void ended.then(() => reject(new Error(`${name} ended before it was ready`)));
  });
}

async function keepRunning(name, ...command) {
  const readyLine = await run(name, ...command);
  void (async () => {
    while (!isStopping) {
      await parts.get(name).ended;
      await sleep(500);
      if (isStopping) break;
      console.log(`${name}: died, and is started again`);
      await run(name, ...command).catch((error) => console.error(error.message));
    }
  })();
  return readyLine;
}

async function stop() {
  isStopping = true;
  // The broker goes last.
  for (const { child, ended } of [...parts.values()].reverse()) {
    child.kill("SIGTERM");
    await ended;
  }
  if (dataDirectory) rmSync(dataDirectory, { recursive: true, force: true });
}

async function start() {
  if (!env.WARREN_URL || !env.AMQP_URL) {
    dataDirectory = mkdtempSync(join(tmpdir(), "order-service-"));
    const flags = ["--data-dir", dataDirectory, "--redis-port", "0", "--amqp-port", "0", "--http-port", "0"];
    const { redis, amqp } = JSON.parse(await run("warren", process.execPath, "../../entry/warren.js", ...flags));
    Object.assign(env, { WARREN_URL: redis, AMQP_URL: amqp });
  }
  env.DATABASE_URL ??= (await run("postgres", process.execPath, "postgres.js")).split(" ").at(-1);
  const url = (await keepRunning("api", process.execPath, "api.js")).split(" ").at(-1);
  await Promise.all([
    ...[1, 2, 3].map((n) => keepRunning(`worker ${n}`, process.execPath, "worker.js")),
    keepRunning("receipts", PYTHON, "receipts.py"),
  ]);
  console.log(`All running. Try kill -9 on a worker, or: curl ${url} -d '{"customer": "eve", "cents": 995}'`);
  for (let cents = 1; !isStopping && !process.argv.includes("--no-traffic"); cents++) {
    const body = JSON.stringify({ customer: CUSTOMERS[cents % CUSTOMERS.length], cents });
    await fetch(url, { method: "POST", body }).catch(() => console.error("The API is not answering"));
    await sleep(500);
  }
}

process.once("SIGINT", () => void stop()).once("SIGTERM", () => void stop());
await start().catch(async (error) => {
  if (isStopping) return;
  console.error(error.message);
  process.exitCode = 1;
  await stop();
});
